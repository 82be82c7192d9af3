"""cudaconvolve's weights, as people and their programs write them."""

import io
import os
import pickle
import re

import cv2
import numpy as np
import pytest

from support.cases import assert_same_pixels
from support.frames import Frame
from support.machine import ROOT
from support.pipelines import CPU, error_of, process
from support.weights import inline, seeded

readers = pytest.importorskip("cudavision._readers")

WEIGHTS = np.array([[0.5, -1, 0.25], [2, 0, -0.125]])


def as_array(width, values):
    return np.reshape(values, (-1, width))


def typed(text):
    return as_array(*readers.parse_kernel(text))


@pytest.fixture
def write(tmp_path):
    def write(content):
        path = tmp_path / "weights"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    return lambda content: as_array(*readers.read_weights(os.fsencode(write(content))))


def written(save, array, **options):
    file = io.BytesIO()
    save(file, array, **options)
    return file.getvalue()


def npy(array):
    return written(np.save, array)


def assert_equal(actual, expected):
    np.testing.assert_array_equal(actual, np.array(expected, np.float64), strict=True)


@pytest.mark.parametrize("code", np.typecodes["Float"] + np.typecodes["AllInteger"][:10] + "?")
def test_npy_of_any_real_type_and_order(code, read):
    array = (WEIGHTS if code in "efdg" else 8 * WEIGHTS + 8 * code.isupper()).astype(code)
    for each in [array, array.astype(array.dtype.newbyteorder()), np.asfortranarray(array)]:
        assert_equal(read(npy(each)), array)
    assert_equal(read(npy(array[0])), array[:1])


SHEET = "0,5;-1;0,25\r\n2;0;-0,125\r\n"


def octave(type, rest):
    return f"# Created by Octave 8.4.0\n# name: k\n# type: {type}\n{rest}\n\n\n"


FILES = {
    "savetxt": written(np.savetxt, WEIGHTS),
    "header": written(np.savetxt, WEIGHTS, delimiter=",", header='A "sharp [3x2]', footer="end"),
    "savetxt;": written(np.savetxt, WEIGHTS, delimiter=";", fmt="%.3f"),
    "savetxt, ": written(np.savetxt, WEIGHTS, delimiter=",\t", fmt="%+8.4f"),
    "-ascii": "   5.0000000e-01  -1.0000000e+00   2.5000000e-01\n   2.0e+00   0.0e+00  -1.25e-01\n",
    "-tabs": "   5.0e-01\t  -1.0e+00\t   2.5e-01\t\n   2.0e+00\t   0.0e+00\t  -1.25e-01\t\n",
    "writematrix": "0.5,-1,0.25\n2,0,-0.125\n",
    "octave": octave("matrix", "# rows: 2\n# columns: 3\n 0.5 -1 0.25\n 2 0 -0.125"),
    "pandas": ",0,1,2\n0,0.5,-1.0,0.25\n1,2.0,0.0,-0.125\n",
    "remarks": "0.5\t-1\t0.25\t# top\n2\t0\t-0.125\n",
    "semicolons": SHEET,
    "bom": "\ufeffsep=;\r\n" + SHEET,
    "utf-16": SHEET.replace(";", "\t").encode("utf-16"),
    "quoted": '"0,5",-1,"0,25"\r2,0,"\u22120,125"',
    "margins": ",,,,\n,0.5,-1,0.25,\n,2,0,-0.125,\n,,,,\n\n",
    "fenced": "```csv\n0.5,-1,0.25\n\n2,0,-0.125\n```\n",
    "row ends": "0.5, -1, 0.25;\n2, 0, -0.125;\n",
}
ANYWHERE = [
    "0.5 -1 0.25; 2 0 -0.125",
    "0.5,-1,0.25;2,0,-0.125;",
    "1/2 -1 +.25\n2. 0 -1/8",
    str(WEIGHTS),
    repr(WEIGHTS.astype(np.float32)),
    str(WEIGHTS.tolist()),
    "tensor([[ 0.5000, -1.0000,  0.2500],\n        [ 2.0000,  0.0000, -0.1250]])",
    "k = 1/8 * np.array([\n  [4, -8, 2],  # top\n  [16, 0, -1],\n], dtype=np.float32)",
    "[0.5 -1 0.25; 2 0 -0.125]",
    "% sharp\nK = [4 -8 ...\n 2 % top\n 16 0 -1] / 8;",
]


@pytest.mark.parametrize("form", FILES)
def test_tables(form, read):
    assert_equal(read(FILES[form]), WEIGHTS)


@pytest.mark.parametrize("delimiter", ",;\t ")
@pytest.mark.parametrize(
    "rows",
    [
        [[2]],
        [[-1, 1]],
        [[0, 1, 2]],
        [[0], [1], [2]],
        [[0, 1], [-1, 0]],
        [[1, 1], [1, 1]],
        [[1, 2], [3, 4]],
        [[-1, 1], [-2, 2], [-1, 1]],
        [[0, 1, 0], [1, -4, 1]],
        [[0, 1, 2], [-1, 0, 1], [-2, -1, 0]],
    ],
    ids=str,
)
def test_small_whole_numbers(rows, delimiter, read):
    assert_equal(read(written(np.savetxt, rows, fmt="%d", delimiter=delimiter)), rows)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("0,25;0,5;0,25\r\n", [[0.25, 0.5, 0.25]]),
        ("-1,0;1,0\r\n", [[-1, 1]]),
        ("1,1;1,1\n", [[1, 1], [1, 1]]),
        (",0\n0,1\n1,2\n2,1\n", [[1], [2], [1]]),
        (written(np.savetxt, np.arange(6).reshape(2, 3)), [[0, 1, 2], [3, 4, 5]]),
        ("[1 2] * 2;", [[2, 4]]),
    ],
)
def test_text_that_only_looks_ambiguous(text, rows, read):
    assert_equal(read(text), rows)


@pytest.mark.parametrize("text", ANYWHERE)
def test_text_that_means_the_same_inline_and_in_a_file(text, read):
    assert_equal(typed(text), WEIGHTS)
    assert_equal(read(text), WEIGHTS)


@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 2), (7, 1), (2, 2), (4, 9), (13,), (30, 30)], ids=str
)
def test_whatever_numpy_writes_is_read_back(shape, read):
    weights = np.random.default_rng(0).normal(size=shape)
    for text in [str(weights), repr(weights), str(weights > 0), repr(weights > 0)]:
        expected = weights > 0 if "True" in text else weights
        np.testing.assert_allclose(read(text), np.atleast_2d(expected), atol=1e-8)
    for delimiter in " ,\t":
        saved = written(np.savetxt, weights, delimiter=delimiter)
        assert_equal(read(saved), weights.reshape(len(weights), -1))


def test_the_largest_weights_as_text(read):
    assert_equal(read(written(np.savetxt, seeded(129, 129))), seeded(129, 129))


def test_semicolons_inline_always_end_rows():
    assert_equal(typed("1;2;1"), [[1], [2], [1]])
    assert_equal(typed("1,1;1,1"), [[1, 1], [1, 1]])


@pytest.mark.parametrize(
    ("name", "filter"),
    [
        ("box", lambda picture: cv2.blur(picture, (3, 3))),
        ("box4", lambda picture: cv2.blur(picture, (4, 4))),
        ("gaussian", lambda picture: cv2.GaussianBlur(picture, (3, 3), 0)),
        ("Laplacian", lambda picture: cv2.Laplacian(picture, -1)),
        ("sharpen", lambda picture: picture - cv2.Laplacian(picture, -1)),
        ("outline", lambda picture: 9 * (picture - cv2.blur(picture, (3, 3)))),
        ("sobel-x", lambda picture: cv2.Sobel(picture, -1, 1, 0)),
        ("sobel_y", lambda picture: cv2.Sobel(picture, -1, 0, 1)),
        ("scharr-x", lambda picture: cv2.Scharr(picture, -1, 1, 0)),
        ("scharr-y", lambda picture: cv2.Scharr(picture, -1, 0, 1)),
    ],
)
def test_a_name_is_opencvs_filter(name, filter):
    picture = np.random.default_rng(0).random((9, 9))
    np.testing.assert_allclose(cv2.filter2D(picture, -1, typed(name)), filter(picture), atol=1e-12)


def test_the_page_gives_the_weights_of_every_name():
    page = (ROOT / "docs/elements/cudaconvolve.md").read_text()
    listed = dict(re.findall(r"^\| `([a-z-]+)` \| `([-\d[].*?)` \|", page, re.MULTILINE))
    with pytest.raises(ValueError, match=f"The names are {', '.join(listed)}, and a box"):
        typed("absent")
    for name, text in listed.items():
        assert_equal(typed(name), typed(text))


def test_the_element_reads_files_and_text_alike(write):
    source = Frame.noise("RGB", 24, 16)
    expected = process(CPU.element("convolve", kernel=inline(WEIGHTS)), source)
    for content in [npy(WEIGHTS.astype(">f2")), FILES["utf-16"]]:
        output = process(CPU.element("convolve", location=write(content)), source)
        assert_same_pixels(output, expected)


BAD_FILES = {
    "ragged": ("1 2 3\n4 5\n", "row 1 has 3 weights, and row 2 has 2"),
    "ragged list": ("[[1, 2], [3]]", "differ in length"),
    "ragged literal": ("[1 2 3\n 4 5]", "differ in length"),
    "nan": ("1 2\n3 nan\n", "row 2, column 2 is NaN"),
    "nan npy": (npy([[1, np.nan]]), "row 1, column 2 is NaN"),
    "infinite": (npy(np.float16([np.inf])), "is inf"),
    "huge": ("1e7", "from -1000000 to 1000000"),
    "3-d": (npy(np.ones((3, 3, 1))), "shape (3, 3, 1)"),
    "3-d printed": (str(np.ones((2, 2, 2))), "more than two dimensions"),
    "0-d": (npy(1.0), "shape ()"),
    "objects": (npy(np.array([[1], [2, 3]], object)), "pickled objects"),
    "pickle": (pickle.dumps(WEIGHTS), "a Python pickle"),
    "npz": (written(np.savez, WEIGHTS), "numpy.save"),
    "complex": (npy([1j]), "complex numbers"),
    "strings": (npy(["1"]), 'the type "<U1"'),
    "records": (npy(np.zeros(2, "f4,f4")), "a plain array"),
    "oversized": (npy(np.ones((130, 3))), "130 rows of 3"),
    "photo": (npy(np.ones((480, 640))), "longer than 129"),
    "oversized text": ("1 " * 130, "longer than 129"),
    "too long": ("1 " * 2**20, "limit of 1 MiB"),
    "cut": (npy(WEIGHTS)[:-1], "cut short"),
    "two arrays": (2 * npy(WEIGHTS), "more after its array"),
    "empty": ("", "no weights"),
    "empty npy": (npy([]), "no weights"),
    "empty list": ("[]", "no weights"),
    "summarised": (str(np.ones((65, 65))), "printed with ..."),
    "unclosed": ("[[1, 2], [3, 4]", "brackets do not match"),
    "transposed": ("[1 2 1]'", "outside the brackets"),
    "flipped": ("np.flip([[1, 2]])", "outside the brackets"),
    "title": ("Sharpen\n1,2,1\n", "Remove titles"),
    "hole": ("1\t\t1\n1\t1\t1\n", "Row 1, column 2 is empty"),
    "diagonal": ("1;;\n;1;\n;;1\n", "Row 2, column 1 is empty"),
    "empty row": ("1,2,1\n,,\n1,2,1\n", "row 2 has 0"),
    "sheet's error": ("#DIV/0!,1,1\n1,1,1\n", '"#DIV/0!"'),
    "percent": ("25 %;75 %\n75 %;25 %\n", '"25 %"'),
    "scaled display": ("1.0e-03 *\n1 2\n", '"*"'),
    "one column or two": ("0,25\n0,5\n0,25\n", "one weight or two"),
    "one decimal": ("1,5\n", "one weight or two"),
    "two decimals": ("1,5\n-0,5\n", "one weight or two"),
    "fixed decimals": ("1,0\n-1,0\n", "one weight or two"),
    "tenths": ("0,1\n0,1\n", "one weight or two"),
    "row or column": ("1; 2; 1\n", "rows or columns"),
    "repeated list": ("[[1, 1, 1]] * 3", "repeats a list"),
    "octave's eye": (octave("diagonal matrix", "# rows: 2\n# columns: 2\n1\n1"), "full(weights)"),
    "octave's range": (octave("double_range", "# base, limit, increment\n-2 2 1"), "csvwrite"),
    "octave's two": (2 * octave("scalar", "1"), "several variables"),
    "wrapped or rows": (str(np.full(12, 1 / 3)), "rows, or one long row"),
    "flat list": ("[0, 1, 0,\n 1, 4, 1,\n 0, 1, 0]", "rows, or one long row"),
    "thousands": ('1,"1,820"\n2,3\n', "decimals or thousands"),
    "thousands with points": ("1;1.820\n2;3\n", "decimals or thousands"),
    "both marks": ("1.820;0,5\n2;3\n", "separator of thousands"),
    "commas and spaces": ("0,5 0,5\n0,5 0,5\n", "separate all in one way"),
    "pandas' header of 2x2": ("0,1\n1,0\n0,-1\n", "header=False"),
    "pandas' header makes a square": ("0,1,2\n0.1,0.2,0.1\n0.1,0.2,0.1\n", "header=False"),
    "pandas' index of two": ("0,0.5,0.5\n1,0.5,0.5\n", "index=False"),
    "pandas' header": ("0,1,2\n1,2,1\n2,4,2\n1,2,1\n", "header=False"),
    "pandas' index": ("0,1,2,1\n1,2,4,2\n2,1,2,1\n", "index=False"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_or_ambiguous_file_is_refused_with_the_cause(name, write):
    content, cause = BAD_FILES[name]
    path = write(content)
    error = error_of(CPU.element("convolve", location=path))
    assert cause in error
    assert str(path) in error


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,25;0,5;0,25", "one weight or two"),
        ("1 2; 3 x", 'Row 2, column 2 is "x"'),
        ("1,,2", "column 2 is empty"),
        ("1/0", "is inf"),
        ("box130", "longer than 129"),
        ("box0", "no weights"),
        ("weights.npy", "A file goes in `location`"),
    ],
)
def test_bad_weights_inline(text, cause):
    with pytest.raises(ValueError, match=cause):
        typed(text)
