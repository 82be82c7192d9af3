"""What cudamask makes of the images and the text that users give it."""

import io
import json
import re
import struct

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage.measure import points_in_poly

from support.frames import Frame
from support.masks import (
    COLOUR,
    COLOUR_ALPHA,
    GREY,
    GREY_ALPHA,
    PALETTE,
    as_text,
    cudamask,
    png,
    rasterised,
    region_of,
    scaled,
    white,
)
from support.pipelines import Pipeline, process

WIDTH, HEIGHT = 83, 61
ROWS, COLUMNS = np.indices((HEIGHT, WIDTH))
DISTANCE = np.hypot(COLUMNS - 35, ROWS - 28)
SHAPE = ((DISTANCE < 19) | ((COLUMNS > 69) & (ROWS < 13))).astype(int)
SOFT = np.clip(330 - 12 * DISTANCE, 0, 255).astype(int)
NOISE = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3))


OUTLINE = ndimage.minimum_filter(SHAPE, 5) < SHAPE
CLASSES = SHAPE * (1 + ROWS // 12)


def painted(inside, outside):
    return np.where(SHAPE[..., None], inside, outside)


def saved(samples, format, mode=None, **options):
    image, file = Image.fromarray(samples.astype(np.uint8)), io.BytesIO()
    (image.convert(mode) if mode else image).save(file, format, **options)
    return file.getvalue()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my mäsk.png"


@pytest.fixture
def read(path):
    def read(content, width=WIDTH, height=HEIGHT):
        path.write_bytes(content)
        return region_of(width, height, location=path)

    return read


def outcome(**options):
    """The region, or else the error, which must have let no frame pass."""
    with Pipeline.around(cudamask(**options)) as pipeline:
        pipeline.push(white(WIDTH, HEIGHT))
        pipeline.raw.end("in")
        for _ in range(60_000):
            if pipeline.raw.pull("out", 10**6, None):
                assert not pipeline.take("error")
                return None
            if errors := pipeline.take("error"):
                return errors[0]
    pytest.fail("the pipeline hangs")


HARD_IMAGES = {
    **{f"{bits}-bit-white": png(SHAPE * (2**bits - 1), bits=bits) for bits in (1, 2, 4, 8, 16)},
    **{f"{bits}-bit-ones": png(SHAPE, bits=bits) for bits in (2, 4, 8, 16)},
    "16-bit-255": png(SHAPE * 255, bits=16),
    "class-numbers": png(SHAPE * (1 + COLUMNS % 20)),
    "outlined-ones": png(np.where(OUTLINE, 255, SHAPE)),
    "outlined-classes": png(np.where(OUTLINE, 255, CLASSES)),
    "outlined-high-classes": png(np.where(OUTLINE, 255, CLASSES * 37)),
    "outlined-rgb-classes": saved(np.where(OUTLINE, 255, CLASSES), "PNG", "RGB"),
    "outlined-palette-classes": saved(np.where(OUTLINE, 255, CLASSES), "PNG", "P"),
    "outlined-16-bit-classes": png(np.where(OUTLINE, 65535, CLASSES), bits=16),
    "classes-beside-ignored": png(np.where(ROWS > 20, 255, 7) * SHAPE),
    "rgb-white": png(painted([255] * 3, 0), COLOUR),
    "rgb-ones": png(painted([1] * 3, 0), COLOUR),
    "red": png(painted([255, 0, 0], 0), COLOUR),
    "dark-green": png(painted([0, 128, 0], 0), COLOUR),
    "16-bit-blue": png(painted([0, 0, 65535], 0), COLOUR, 16),
    "red-on-near-black": png(painted([200, 30, 30], [12, 10, 14]), COLOUR),
    "palette": png(SHAPE, PALETTE, 1, PLTE=[0, 0, 0, 255, 255, 255]),
    "palette-white-first": png(1 - SHAPE, PALETTE, 2, PLTE=[255, 255, 255, 0, 0, 0]),
    "palette-of-greys": png(SHAPE, PALETTE, PLTE=np.arange(256, dtype=np.uint8).repeat(3)),
    "palette-of-classes": png(
        SHAPE * (1 + ROWS % 3), PALETTE, 4, PLTE=[0, 0, 0, 128, 0, 0, 0, 0, 64, 128, 128, 128]
    ),
    "palette-left-blank": png(SHAPE, PALETTE, PLTE=bytes(768)),
    "palette-of-one-black": png(SHAPE, PALETTE, 1, PLTE=bytes(3)),
    "palette-transparent": png(SHAPE, PALETTE, PLTE=[255, 255, 255, 0, 0, 0], tRNS=[0]),
    "transparent-colour": png(painted(0, [255] * 3), COLOUR, tRNS=[0, 255] * 3),
    "black-on-transparent": png(painted([0, 0, 0, 255], [255, 255, 255, 0]), COLOUR_ALPHA),
    "grey-on-transparent": png(painted([90, 255], 0), GREY_ALPHA),
    "half-transparent-red": png(painted([255, 0, 0, 128], 0), COLOUR_ALPHA),
    "cut-out-photo": png(np.dstack([NOISE, SHAPE * 255]), COLOUR_ALPHA),
    "transparent-margin": png(np.dstack([SHAPE * 255, (COLUMNS > 5) * 255]), GREY_ALPHA),
    "opaque-alpha": png(painted([255] * 4, [0, 0, 0, 255]), COLOUR_ALPHA),
    "nearly-opaque-alpha": png(np.dstack([SHAPE * 255, 255 - ROWS % 2]), GREY_ALPHA),
    "bytes-after-the-end": png(SHAPE * 255) + b"\r\n",
    "pillow-1-bit": saved(SHAPE * 255, "PNG", "1"),
    "pillow-palette": saved(painted([255, 0, 0], 0), "PNG", "P", optimize=True),
    "jpeg": saved(SHAPE * 255, "JPEG"),
    "jpeg-coarse": saved(SHAPE * 255, "JPEG", quality=50),
    "jpeg-rgb-progressive": saved(SHAPE * 255, "JPEG", "RGB", progressive=True),
}
SOFT_IMAGES = {
    "grey": png(SOFT),
    "16-bit": png(SOFT * 257, bits=16),
    "rgb": saved(SOFT, "PNG", "RGB"),
    "palette": png(255 - SOFT, PALETTE, PLTE=np.arange(256, dtype=np.uint8)[::-1].repeat(3)),
    "alpha": png(np.dstack([NOISE, SOFT]), COLOUR_ALPHA),
    "16-bit-alpha": png(np.dstack([0 * SOFT, SOFT * 257]), GREY_ALPHA, 16),
    "linear-gamma": png(SOFT, gAMA=struct.pack(">I", 100_000)),
    "16-bit-gamma": png(SOFT * 257, bits=16, gAMA=struct.pack(">I", 45_455)),
    "broken-profile": png(SOFT, iCCP=b"profile\0\0junk", tEXt=b"Comment\0a mask"),
}


@pytest.mark.parametrize("name", HARD_IMAGES)
def test_each_way_to_mark_a_shape(read, name):
    np.testing.assert_array_equal(read(HARD_IMAGES[name]), SHAPE * 255)


@pytest.mark.parametrize("name", SOFT_IMAGES)
def test_soft_values_are_kept(read, name):
    np.testing.assert_array_equal(read(SOFT_IMAGES[name]), SOFT)


@pytest.mark.parametrize(
    "samples",
    [
        np.where(OUTLINE, 128, 255 * SHAPE),
        np.where(COLUMNS > 69, 255, 100) * SHAPE,
        np.where(SHAPE, 255, 12),
        np.where(SHAPE, 255, NOISE[..., 0] % 4),
        np.clip(8 * (COLUMNS - 21), 0, 255) * (COLUMNS < 56) * (abs(ROWS - 30) < 20),
    ],
    ids=["grey-rim", "grey-beside-white", "near-black", "noisy-black", "ramp"],
)
def test_greys_beside_white_are_no_class_numbers(read, samples):
    np.testing.assert_array_equal(read(png(samples)), samples)


def test_soft_jpeg_stays_soft(read):
    content = saved(SOFT, "JPEG", quality=90)
    np.testing.assert_allclose(
        read(content), np.array(Image.open(io.BytesIO(content)), int), atol=1
    )


@pytest.mark.parametrize("color", [(255, 0, 0), (0, 255, 0), (0, 0, 255), (128, 0, 0)])
def test_coloured_jpeg_is_wrong_only_at_its_edge(read, color):
    region = read(saved(painted(color, 0), "JPEG"))
    assert (region[ndimage.minimum_filter(SHAPE, 3) == 1] == 255).all()
    assert (region[ndimage.maximum_filter(SHAPE, 5) == 0] == 0).all()


def test_random_pngs_of_every_form(read):
    random = np.random.default_rng(1)
    forms = [(GREY, bits) for bits in (1, 2, 4, 8, 16)]
    forms += [(kind, bits) for kind in (COLOUR, GREY_ALPHA, COLOUR_ALPHA) for bits in (8, 16)]
    for kind, bits in forms * 6:
        width, height = random.integers([2, 1], 20)
        values = random.integers(0, 2**bits, (height, width))
        values[0, :2] = 0, 2**bits - 1
        channels = {GREY: 1, COLOUR: 3, GREY_ALPHA: 2, COLOUR_ALPHA: 4}[kind]
        content = png(np.dstack([values] * channels), kind, bits, random.random() < 0.7)
        exact = values * 255 / (2**bits - 1)
        np.testing.assert_allclose(read(content, width, height), exact, atol=1 if bits > 8 else 0)


@pytest.mark.parametrize("size", [(1, 1), (20, 17), (82, 60), (166, 122), (301, 23), (31, 200)])
def test_image_is_scaled_to_the_frame(read, size):
    region = read(png(NOISE[..., 0]), *size)
    np.testing.assert_allclose(region, scaled(NOISE[..., 0], *size), atol=0.51)


def test_largest_and_smallest_image(read):
    assert (read(png(np.ones((1, 16384)), bits=1)) == 255).all()
    assert (read(png(np.full((1, 1), 77))) == 77).all()


@pytest.mark.parametrize(
    ("samples", "cover", "problem"),
    [
        (0 * SHAPE, "outside", "is blank"),
        (250 * SHAPE, "inside", "leaves 100% of its region showing"),
        (np.where(ROWS == 28, 255, 40) * SHAPE, "inside", "leaves 97% of its region showing"),
        (76 * SHAPE, "outside", None),
        (255 * SHAPE, "inside", None),
    ],
)
def test_blank_image_and_faint_redaction_warn_once(path, samples, cover, problem):
    path.write_bytes(png(samples))
    with Pipeline.around(cudamask(location=path)) as pipeline:
        pipeline.process(white(WIDTH, HEIGHT))
        pipeline.raw.set("mask", "cover", cover)
        for _ in range(2):
            pipeline.process(white(WIDTH, HEIGHT))
        warnings = pipeline.take("warning")
    assert len(warnings) == (problem is not None)
    assert all(f'{path}" {problem}' in warning for warning in warnings)


@pytest.mark.parametrize("polygon", ["0.1,0.1 0.5,0.1 0.9,0.1", "1.1,1.1 1.9,1.1 1.5,1.9"])
def test_a_polygon_that_covers_no_pixel_warns(polygon):
    with Pipeline.around(cudamask(polygons=f"0,0 1,0 0,1; {polygon}", cover="inside")) as pipeline:
        pipeline.process(white(WIDTH, HEIGHT))
        [warning] = pipeline.take("warning")
    assert "covers no pixel" in warning


def jpeg_claiming(width, height):
    content = HARD_IMAGES["jpeg"]
    return content.replace(struct.pack(">HH", HEIGHT, WIDTH), struct.pack(">HH", height, width), 1)


def jpeg_with_many_scans():
    """Refining scans cannot repeat, so this is one whose first scan is already exact."""
    content = saved(np.zeros((8, 8)), "JPEG", progressive=True)
    start = content.index(b"\xff\xda")
    scan = bytearray(content[start : content.index(b"\xff\xc4", start)])
    scan[9] = 0
    return content[:start] + bytes(scan) * 200 + b"\xff\xd9"


BAD_IMAGES = {
    "empty": (b"", "is empty"),
    "text": (b"0.1,0.1 0.9,0.1 0.5,0.9", "Save the mask as a PNG"),
    **{kind: (saved(SOFT, kind), "Save the mask as a PNG") for kind in ("BMP", "GIF", "PPM")},
    "cut-png": (png(SOFT)[:-40], "cut short"),
    "too-few-rows": (png(SOFT, claimed_size=(WIDTH, HEIGHT + 1)), "damaged PNG"),
    "no-width": (png(SOFT, claimed_size=(0, 5)), "damaged PNG"),
    "wide-png": (png(SOFT, claimed_size=(16385, 2)), "16385x2, over the limit of 16384x16384"),
    "huge-png": (png(SOFT, claimed_size=(2**31 - 1,) * 2), "over the limit of 16384x16384"),
    "cut-jpeg": (HARD_IMAGES["jpeg"][:-200], "Premature end"),
    "huge-jpeg": (jpeg_claiming(60000, 50000), "60000x50000, over the limit of 16384x16384"),
    "cmyk-jpeg": (saved(SOFT, "JPEG", "CMYK"), "Save the mask as a PNG"),
    "endless-jpeg": (jpeg_with_many_scans(), "over 100 scans"),
    "red-on-white": (png(painted([255, 0, 0], 255), COLOUR), "no black or transparent background"),
    "red-on-white-with-a-caption": (
        png(painted([255, 0, 0], 255) * (ROWS < 59)[..., None], COLOUR),
        "no black",
    ),
    "colour-map": (png(painted([253, 231, 37], [68, 1, 84]), COLOUR), "Paint the region white"),
}


@pytest.mark.parametrize("name", BAD_IMAGES)
def test_bad_image(path, name):
    content, cause = BAD_IMAGES[name]
    path.write_bytes(content)
    error = outcome(location=path, polygons="0,0 1,0 1,1")
    assert str(path) in error
    assert cause in error


def test_missing_file_folder_and_file_past_the_limit(path):
    assert f'{path}" cannot be read: No such file' in outcome(location=path)
    assert "it is a folder" in outcome(location=path.parent)
    with path.open("wb") as file:
        file.write(png(SOFT))
        file.truncate((256 << 20) + 1)
    assert "over the limit of 256 MiB" in outcome(location=path)


@pytest.mark.parametrize("name", ["palette-transparent", "cut-out-photo", "jpeg-rgb-progressive"])
def test_damaged_images(path, name):
    """PNG has checksums, so any damage is found. In JPEG only a cut always is."""
    random = np.random.default_rng(2)
    for attempt in range(60):
        content = bytearray(HARD_IMAGES[name])
        place, is_cut = random.integers(len(content)), attempt % 2 == 0
        if is_cut:
            del content[place:]
        else:
            content[place] ^= 1 << random.integers(8)
        path.write_bytes(content)
        error = outcome(location=path)
        if is_cut or "jpeg" not in name or error:
            assert str(path) in error, f"byte {place}"


TRIANGLE = [(0.1, 0.11), (0.9, 0.13), (0.5, 0.93)]
CORNER = [(0, 0.52), (0.25, 0.52), (0.25, 1), (0, 1)]
SPELLINGS = {
    "plain": as_text,
    "loose": lambda shapes: f"\t {as_text(shapes).replace(',', ' , ').replace(';', ' ;\r\n')};\n",
    "point-a-line": lambda shapes: as_text(shapes).replace(" ", "\r\n"),
    "flat": lambda shapes: ";".join(",".join(map(str, np.ravel(shape))) for shape in shapes),
    "spaces-in-points": lambda shapes: ";".join(
        ", ".join(f"{x:e} {y:E}" for x, y in shape) for shape in shapes
    ),
    "closed": lambda shapes: as_text([[*shape, shape[0]] for shape in shapes]),
    "json": json.dumps,
    "json-indented": lambda shapes: json.dumps(shapes, indent=2),
    "json-each": lambda shapes: ";".join(map(json.dumps, shapes)),
    "json-flat": lambda shapes: json.dumps([np.ravel(shape).tolist() for shape in shapes]),
    "contours": lambda shapes: json.dumps([[[point] for point in shape] for shape in shapes]),
    "python": repr,
    "numpy": lambda shapes: "\n".join(str(np.array(shape)) for shape in shapes),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_random_polygons_in_each_spelling(spelling):
    """Most cross themselves, one another and the frame's edges."""
    random = np.random.default_rng(list(spelling.encode()))
    with Pipeline.around(cudamask(polygons="[]")) as pipeline:
        for _ in range(15):
            shapes = [
                list(map(tuple, random.uniform(-0.3, 1.3, (corners, 2)).round(5).tolist()))
                for corners in random.integers(3, 10, random.integers(1, 4))
            ]
            size = random.integers(1, 90, 2)
            pipeline.raw.set("mask", "polygons", SPELLINGS[spelling](shapes))
            region = pipeline.process(white(*size)).planes[0][..., 0]
            np.testing.assert_array_equal(region, rasterised(shapes, *size), str(shapes))


def test_polygons_equal_scikit_image():
    centres = np.column_stack([(COLUMNS.ravel() + 0.5) / WIDTH, (ROWS.ravel() + 0.5) / HEIGHT])
    inside = points_in_poly(centres, TRIANGLE) | points_in_poly(centres, CORNER)
    region = region_of(WIDTH, HEIGHT, polygons=as_text([TRIANGLE, CORNER]))
    np.testing.assert_array_equal(region.ravel(), inside * 255)


def test_polygons_leave_no_hole_and_no_seam():
    star = [(0.5 + 0.5 * np.sin(a), 0.5 + 0.5 * np.cos(a)) for a in np.arange(5) * 0.8 * np.pi]
    assert region_of(64, 64, polygons=as_text([star]))[32, 32] == 255
    # The shared edge runs through pixel centres.
    assert (region_of(64, 64, polygons="0,0 1,0 1,1; 0,0 0,1 1,1") == 255).all()


def test_most_points():
    region = region_of(8, 8, polygons="0,0 1,0 1,1 0,1;" * 4096)
    assert (region == 255).all()
    assert "over 16384 points" in outcome(polygons="0,0 1,0 1,1 0,1;" * 4096 + "0,0 1,0 1,1")


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("0.1,0.1 0.9,0.9", "16, in polygon 1", "2 of at least 3 points"),
        ("0,0 1,0 1,1; 0.5,0.5", "21, in polygon 2", "1 of at least 3 points"),
        ("[[0,0],[1,1]]", "13, in polygon 1", "2 of at least 3 points"),
        ("[0,0]", "6, in polygon 1", "1 of at least 3 points"),
        ("0,0 1,0 1,1 0", "14, in polygon 1", "is odd"),
        ("[[0,0,1],[1,0,1]]", "8, in polygon 1", "is odd"),
        ("0,0,1 1,0,1 1,1,1 0,1,1", "7, in polygon 1", "does not have two numbers"),
        ("0,0 640,0 640,480", "5, in polygon 1", "640 is far outside 0..1. Divide pixel"),
        ("0,1 0,1 0,9 0,1 0,5 0,9", "11, in polygon 1", "use a decimal point"),
        ("0,0 nan,0 1,1", "5, in polygon 1", '"nan" is not a number'),
        ("0,0 1,-inf 1,1", "7, in polygon 1", '"-inf" is not a number'),
        ("0,0 1,1e999 1,1", "7, in polygon 1", '"1e999" is not a number'),
        ("0,0 0.10.2 1,1", "5, in polygon 1", '"0.10.2" is not a number'),
        ("zones.json", "1, in polygon 1", '"zones.json" is not a number'),
        ("0,0 1,,0 1,1", "7, in polygon 1", "a number is missing"),
        ("0,0 1,0 1,1\n0,0 0,1 1,1", "13, in polygon 1", "Put a semicolon between polygons"),
        ("[[0,0],[1,0],[1,1]", "19, in polygon 1", '"]" is missing'),
        ("[0,0,1,0,1,1)", "13, in polygon 1", '")" has no partner'),
        ("[" * 5000, "9, in polygon 1", "nested over 8 deep"),
        (" ; ", "4, in polygon 1", "For no polygons, write []"),
    ],
    ids=lambda value: value[:24],
)
def test_malformed_polygons(text, place, cause):
    error = outcome(polygons=text)
    assert f"polygons is malformed at character {place}" in error
    assert cause in error


def test_a_polygon_that_loses_a_number_or_gains_junk_is_refused():
    random = np.random.default_rng(3)
    for spell in list(SPELLINGS.values()) * 6:
        text = spell([TRIANGLE, CORNER])
        numbers = list(re.finditer(r"\d[\d.eE+-]*", text))
        start, end = numbers[random.integers(len(numbers))].span()
        slip = random.choice(["", "é", "0.5 0.5", "0.5]", "[0.5", "1e", "--1", "50%", "12"])
        assert "polygons is malformed" in outcome(polygons=text[:start] + slip + text[end:])


def fill_colour(**options):
    output = process(cudamask(polygons="[]", **options), Frame.noise("RGB", 2, 2))
    return tuple(output.planes[0][0, 0])


@pytest.mark.parametrize(
    "name",
    [
        "black",
        "White",
        "GRAY",
        "grey",
        "red",
        "green",
        "lime",
        "blue",
        "cyan",
        "magenta",
        "yellow",
        "orange",
    ],
)
def test_colour_names_are_those_of_css(name):
    assert fill_colour(color=f" {name} ") == Image.new("RGB", (1, 1), name).getpixel((0, 0))


def test_random_colours_in_each_spelling():
    for red, green, blue, alpha in np.random.default_rng(4).integers(0, 256, (8, 4)):
        digits = f"{red:02x}{green:02X}{blue:02x}"
        for text in f"#{digits}", f"0x{digits}", f"0X{alpha:02x}{digits}":
            assert fill_colour(color=text) == (red, green, blue)
        short = tuple(value // 16 * 17 for value in (red, green, blue))
        assert fill_colour(color=f"#{digits[::2]}") == short


@pytest.mark.parametrize("text", ["", "blurple", "#12", "#12345g", "#11223344", "0x-12345", "255"])
def test_bad_colour(text):
    assert f'color is "{text}", but must be black, white' in outcome(polygons="[]", color=text)
