"""What cudakernel's compilers make of good and bad text, and their cache. None needs a GPU."""

import itertools
import os
import re
import shutil
import stat

import numpy as np
import pytest

from support.frames import FORMATS, Frame
from support.pipelines import CPU, CUDA, error_of, process
from support.user_kernels import GALLERY, IDENTITY, cudakernel, returning

jit = pytest.importorskip("cudavision._user_kernel", reason="built without Python's package")

GRAY = Frame.of("GRAY8", [np.full((2, 2), 100)])
INVERT = "// Négatif\nPARAM(white, 1.0);\n\n" + returning("white - in.at(x, y)")


@pytest.fixture
def nvrtc():
    try:
        jit.compiler_name(75)
    except RuntimeError as error:
        pytest.skip(str(error))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDAVISION_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "kernels"


@pytest.fixture(params=["system", "clang++", "nvrtc"])
def generation(request, monkeypatch):
    if request.param == "clang++":
        if not shutil.which("clang++"):
            pytest.skip("there is no clang++")
        monkeypatch.setenv("CXX", "clang++")
    if request.param == "nvrtc":
        request.getfixturevalue("nvrtc")
        return 90
    return None


def level_by(**options):
    return process(cudakernel(CPU, **options), GRAY).planes[0][0, 0, 0]


def was_cached(text=IDENTITY, format="GRAY8"):
    return jit.Program(jit.Source("a", text), format, 1, None).was_cached


LAYOUTS = [*((format, 1) for format in FORMATS), ("RGBP", 2), ("RGBA", 2), ("RGB", 4)]
KERNELS = [(path, sm) for path in sorted(GALLERY.glob("*.cu")) for sm in (75, 90)]


@pytest.mark.usefixtures("nvrtc")
@pytest.mark.heavy
@pytest.mark.parametrize(
    ("format", "sample_bytes", "path", "sm"),
    [(*layout, *kernel) for layout, kernel in zip(LAYOUTS, itertools.cycle(KERNELS))],
    ids=lambda value: getattr(value, "stem", None),
)
def test_nvrtc_compiles_the_gallery_for_both_generations_and_every_layout(
    format, sample_bytes, path, sm
):
    code = jit.read_source(bytes(path)).compile(format, sample_bytes, sm)
    assert code.startswith(b"\x7fELF")
    assert b"cudavision_paint" in code
    assert f"sm_{sm}".encode() in code


@pytest.mark.usefixtures("nvrtc")
def test_a_gpu_that_is_newer_than_nvrtc_gets_ptx_and_an_older_one_an_error():
    assert b".entry cudavision_paint" in jit.Source("a", IDENTITY).compile("RGBA", 1, 990)
    with pytest.raises(RuntimeError, match="cannot compile for sm_30"):
        jit.Source("a", IDENTITY).compile("RGBA", 1, 30)


# The text, the line of its first error, and a word of that.
MISTAKES = {
    "name": (returning("in.at(x, y) * amont", "PARAM(amount, 1);\n"), 3, "amont"),
    "member": (returning("Color(in.at(x, y).red)"), 2, "red"),
    "arguments": (returning("in.at(x)"), 2, "at"),
    "param": (returning("in.at(x, y)", "\nPARAM(a, half);"), 2, "half"),
    "writing": (returning("Color(a *= 2)", "PARAM(a, 1);"), 2, "read-only|const|modifiable"),
    "no return": ("\nColor pixel(const Frame& in, int x, int y) {}", 2, "return"),
    "signature": ("\nColor pixel(int x, int y) { return {}; }", 2, r"const Frame& in, int x"),
    "array": (f"{IDENTITY}\nvoid f(int n) {{ int a[n]; a[0] = 1; }}", 2, "variable|constant"),
    "brace": (f"\n\n{IDENTITY[:-1]}", 3, "braces"),
}


@pytest.mark.parametrize(("text", "line", "word"), MISTAKES.values(), ids=MISTAKES)
def test_an_error_has_the_users_file_and_line_and_nothing_of_ours(generation, text, line, word):
    name = 'my "é" \\1.cu'
    with pytest.raises(ValueError, match="does not compile") as raised:
        jit.Source(name, text).compile("NV12", 1, generation)
    _, first, *rest = str(raised.value).splitlines()
    assert first.startswith(f"{name}:{line}: error: ")
    assert re.search(word, first.partition("error: ")[2])
    assert "cudavision" not in str(raised.value).lower()
    assert all(each.startswith(name) or each[4:] in text.splitlines() for each in rest)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "Set `location`"),
        ({"source": IDENTITY, "location": "a.cu"}, "Both `location` and `source`"),
        ({"location": "/no/a.cu"}, '"/no/a.cu" cannot be read: No such file'),
        ({"source": "// pixel(in)"}, "has no function `Color pixel("),
        ({"source": f"/*\n*/\n #include <vector>\n{IDENTITY}"}, "includes a file in line 3"),
        ({"source": f"// é\nPARAM(é, 1);{IDENTITY}"}, "in line 2 that is not ASCII"),
        ({"source": f"namespace n {{\nPARAM(a, 1); }} {IDENTITY}"}, "inside braces in line 2"),
        ({"source": returning("f(1)", "Color f(float);")}, "undefined symbol: f(float)"),
        ({"source": returning("oops")}, "source:2: error:"),
        ({"source": INVERT, "params": "black=0"}, "no parameter black. It has: white."),
        ({"source": f"// PARAM(a, 1)\n{IDENTITY}", "params": "a=0"}, "It has none"),
        ({"source": INVERT, "params": "white=1,white=2"}, "sets white twice"),
        *(
            ({"source": INVERT, "params": text}, "not a name and a number")
            for text in ["white", "white=", "white=0,5", "white=nan", "white=1e39", "white=1 a=2"]
        ),
        ({"source": "".join(f"PARAM(p{n}, 0);" for n in range(65)) + IDENTITY}, "limit of 64"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(options, cause):
    assert cause in error_of(cudakernel(CPU, **options))


# It turns 100 into 155.
HABITS = """
#include <cmath>
#include <stdint.h>
#define max(a, b) ((a) > (b) ? (a) : (b))
#define width 255
using namespace std;
const char brace = '{';
PARAM(white, 1);
__constant__ float weights[] = {0.5, 0.5};
const Color kOnes = Color(2, 2, 2) / 2;

__device__ __noinline__ uint8_t level(float v) { return std::round(max(v, 0) * width); }

Color pixel(const Frame& in, int x, int y) {
  float low = white, high = 0;
  for (size_t i : {0, 1}) high += weights[i] * level(in.at(x + i, y).r) / width;
  std::swap(low, high);
  return kOnes * (high - low);
}
"""


def test_the_habits_of_c_and_cuda_serve_with_every_compiler(generation):
    if generation:
        assert b"cudavision_paint" in jit.Source("a", HABITS).compile("GRAY8", 1, generation)
    else:
        assert level_by(source=HABITS) == 155


@pytest.mark.parametrize(
    "before",
    ["const Color key(a); Color f() { return key; }", "Color f() { static Color k(a); return k; }"],
    ids=["outside", "static"],
)
def test_a_variable_that_would_not_follow_a_param_is_refused(generation, before):
    with pytest.raises(ValueError, match=r"from a PARAM|dynamic initial|global constructor"):
        jit.Source("a", returning("f()", f"PARAM(a, 1); {before}")).compile("GRAY8", 1, generation)


@pytest.mark.usefixtures("nvrtc")
@pytest.mark.parametrize(
    "body",
    [
        "\n#pragma unroll\nfor (int i = 0; i < 17; ++i) sum += in.at(x + i, y);",
        "".join(f"sum += in.at(x + {i}, y);" for i in range(17)),
    ],
    ids=["unrolled", "written out"],
)
def test_a_kernel_with_many_reads_is_not_compiled_for_runs_of_pixels(body):
    text = f"Color pixel(const Frame& in, int x, int y) {{ Color sum; {body} return sum / 17; }}"
    ptx = jit.Source("a", text).compile("RGBA", 1, 990)
    assert b"st.global.v4" not in ptx
    assert b"st.global.v4" in jit.Source("a", IDENTITY).compile("RGBA", 1, 990)


def test_all_64_params_and_one_that_is_left_out():
    declared = "#if 0\nPARAM(out, 0);\n#endif\n" + "".join(f"PARAM(p{n}, 1)" for n in range(63))
    assert level_by(source=returning("Color((p0 + p62) / 255)", declared), params="p62=8") == 9


@pytest.mark.parametrize(
    "content",
    [
        INVERT.encode("utf-8-sig"),
        INVERT.replace("\n", "\r\n").encode("utf-16"),
        INVERT.replace("\n", "\r").encode(),
        INVERT.replace("\n", "\n\N{NO-BREAK SPACE}").encode(),
        f"```cpp\n{INVERT}```\n".encode(),
        f"{INVERT}// no end of line \\".encode(),
    ],
    ids=["bom", "utf-16", "cr", "no-break", "fence", "backslash"],
)
def test_files_as_people_save_them(content, tmp_path):
    path = tmp_path / 'my "effect" é.cu'
    path.write_bytes(content)
    assert level_by(location=path) == 155


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "has no function"), (b"\x89PNG", "PNG image"), (b" " * 2**20 + b" ", "limit of 1 MiB")],
    ids=["empty", "picture", "large"],
)
def test_files_that_are_no_kernel(content, cause, tmp_path):
    (tmp_path / "a.cu").write_bytes(content)
    assert cause in error_of(cudakernel(CPU, location=tmp_path / "a.cu"))


def test_a_missing_compiler_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", "no-g++")
    assert 'CXX is "no-g++", which is not installed' in error_of(cudakernel(CPU, IDENTITY))
    monkeypatch.delenv("CXX")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "PATH has no c++, g++ or clang++" in error_of(cudakernel(CPU, IDENTITY))


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("library", "cause"), [("none.so", "does not load"), ("libm.so.6", "is another library")]
)
def test_a_missing_nvrtc_is_named(library, cause, monkeypatch):
    monkeypatch.setenv("CUDAVISION_NVRTC", library)
    assert f"needs NVRTC, but {library} {cause}" in error_of(cudakernel(CUDA, IDENTITY))


def test_the_cache_is_keyed_by_text_format_and_compiler(cache, monkeypatch, tmp_path):
    compiler = tmp_path / "c++"
    compiler.write_text(f'#!/bin/sh\nexec {os.environ.get("CXX", "c++")} "$@"\n')
    compiler.chmod(0o700)
    monkeypatch.setenv("CXX", str(compiler))
    assert [was_cached(), was_cached()] == [False, True]
    assert not was_cached(INVERT)
    assert not was_cached(format="RGB")
    compiler.write_text(compiler.read_text() + "# upgraded\n")
    assert [was_cached(), was_cached()] == [False, True]
    assert len(list(cache.iterdir())) == 4


def test_a_damaged_or_open_entry_is_compiled_again(cache):
    cache.mkdir(parents=True)
    cache.chmod(0o777)
    assert not was_cached(INVERT)
    [entry] = cache.iterdir()
    good = entry.read_bytes()
    assert good.startswith(b"cudavision-kernel 1 ")
    assert not was_cached()
    [other] = set(cache.iterdir()) - {entry}
    for damage in [
        lambda: entry.write_bytes(b""),
        lambda: entry.write_bytes(good[:-9] + bytes([good[-9] ^ 1]) + good[-8:]),
        lambda: entry.write_bytes(other.read_bytes()),
        lambda: entry.chmod(0o666),
    ]:
        damage()
        assert [was_cached(INVERT), was_cached(INVERT)] == [False, True]
        assert [stat.S_IMODE(path.stat().st_mode) for path in (cache, entry)] == [0o700, 0o600]
    assert level_by(source=INVERT) == 155


def test_the_cache_keeps_the_1000_entries_used_last(cache):
    cache.mkdir(parents=True)
    for age in range(1000):
        (cache / f"{age}.kernel").touch()
        os.utime(cache / f"{age}.kernel", (0, 5000 - age))
    assert [was_cached(), was_cached()] == [False, True]
    assert len(list(cache.iterdir())) == 1000
    assert not (cache / "999.kernel").exists()


def test_it_works_where_no_cache_can_be_written(cache):
    cache.parent.write_text("a file")
    assert level_by(source=INVERT) == 155
