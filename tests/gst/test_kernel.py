"""The pictures that cudakernel makes, and its changes while playing."""

import os
import time

import numpy as np
import pytest

from support.cases import assert_same_pixels, assert_within_one_level, frames_in_every_layout
from support.frames import FORMATS, GRAY_FORMATS, Box, Frame
from support.machine import IS_SANITIZED
from support.pipelines import (
    CPU,
    CUDA,
    PATIENCE,
    SECOND,
    STAGED,
    Pipeline,
    cpu_and_gpu,
    process,
)
from support.user_kernels import IDENTITY, PROBE, cudakernel, probed, returning, seen, stored

# The last has whole runs, parts of runs and several blocks of threads, across and down.
SIZES = [(1, 1), (3, 5), (64, 8), (269, 19)]
GRAY = Frame.of("GRAY8", [np.full((6, 10), 100)])
each_device_and_format = pytest.mark.parametrize(
    ("route", "format"),
    [pytest.param(CPU, format, id=f"cpu-{format}") for format in FORMATS]
    + [
        pytest.param(
            STAGED if format in GRAY_FORMATS else CUDA,
            format,
            id=f"gpu-{format}",
            marks=pytest.mark.gpu,
        )
        for format in FORMATS
    ],
)


@pytest.fixture(autouse=IS_SANITIZED)
def kernels_are_sanitized_too(monkeypatch):
    options = "-fsanitize=address,alignment -fno-sanitize-recover=all"
    monkeypatch.setenv("CXX", f"{os.environ.get('CXX', 'c++')} {options}")


def level_of(pipeline):
    return int(pipeline.process(GRAY).planes[0][0, 0, 0])


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE / SECOND
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def in_gamut(frame):
    """A frame like it whose colours RGB can hold, even with chroma that is shared."""
    planes = [np.rint(plane) for plane in stored(0.35 + 0.3 * seen(frame), frame)]
    return Frame.of(frame.format, planes, "aligned", limited=frame.limited, matrix=frame.matrix)


@each_device_and_format
def test_a_kernel_sees_and_gives_rgb(route, format):
    """One kernel serves for all, as each format needs a compilation."""
    either = PROBE.replace("{\n", "{\n  if (gain == 0) return in.at(x, y);\n")
    frames = frames_in_every_layout(format, SIZES)
    frames += [
        Frame.noise(format, 40, 6, matrix=name, limited=True) for name in ["bt709", "bt2020"]
    ]
    with Pipeline.around(cudakernel(route, either, params="shift=-0.1"), route.memory) as pipeline:
        for source in frames:
            output = pipeline.process(source, SECOND // 8)
            expected = stored(probed(seen(source), shift=-0.1, time=0.125), source)
            assert_within_one_level(output.planes, expected, source.description)

        pipeline.raw.set("k", "params", "gain=0")
        for source in map(in_gamut, frames[-4:]):
            outputs = [pipeline.process(source) for _ in range(4)]
            assert_same_pixels(outputs[-1], source)
        # The pool's few buffers come round again, full of poison.
        source = Frame.noise(format, 269, 19, "aligned")
        assert any(pipeline.process(source).padding_is_intact for _ in range(12))


@cpu_and_gpu
def test_a_heavy_kernel_gives_the_same_and_follows_a_new_format(route):
    """On a GPU, a kernel with many loops gets a thread for each pixel or each chroma sample."""
    heavy = PROBE + "void unused() { for (;0;) for (;0;) for (;0;); }"
    with Pipeline.around(cudakernel(route, heavy), route.memory) as pipeline:
        for format in ["NV12", "BGRA", "NV12"]:
            source = Frame.noise(format, 131, 19)
            expected = stored(probed(seen(source)), source)
            assert_within_one_level(pipeline.process(source, 0).planes, expected)


@cpu_and_gpu
@pytest.mark.parametrize("format", ["NV12", "RGBA"])
def test_no_coordinate_reads_outside_the_frame_and_nan_is_0(route, format):
    text = """
    PARAM(zero, 0);
    Color pixel(const Frame& in, int x, int y) {
      const float nan = zero / zero, far = 1 / zero;
      const int most = 2147483647 + int(zero);
      switch (y / 2) {
        case 0: return in.sample(nan, nan);
        case 1: return in.sample(far, -far);
        case 2: return in.at(most, most);
        case 3: return in.at(-most - 1, far);
        case 4: return in.at(nan, -1e30);
        case 5: return Color(nan, far, -far, nan);
        default: return in.at(x + most, int(nan) - most);
      }
    }"""
    source = Frame.noise(format, 32, 14, "tight")
    colors = seen(source)
    rows = [*(colors[at] for at in [(0, 0), (0, -1), (-1, -1), (-1, 0), (0, 0)]), [0, 1, 0, 0]]
    expected = np.broadcast_to(np.repeat([*rows, [0] * 4], 2, axis=0)[:, None], colors.shape)
    output = process(cudakernel(route, text), source, route.memory)
    defined = [np.s_[: 12 * len(plane) // 14] for plane in output.planes]
    assert_within_one_level(
        [plane[rows] for plane, rows in zip(output.planes, defined, strict=True)],
        [plane[rows] for plane, rows in zip(stored(expected, source), defined, strict=True)],
    )


@cpu_and_gpu
def test_params_change_while_playing_with_no_compiler(route, monkeypatch):
    text = returning("Color(level() / 255)", "PARAM(a, 10); PARAM(b, 1.0 / 2)")
    text = text.replace("\nColor", "\nfloat level() { return a * b; }\nColor")
    with Pipeline.around(cudakernel(route, text, params="a=20")) as pipeline:
        assert level_of(pipeline) == 10
        monkeypatch.setenv("CXX", "no-compiler")
        monkeypatch.setenv("CUDAVISION_NVRTC", "no-nvrtc")
        for params, level in [(" b = 3, a=+4e1,", 120), ("b=2", 20), ("", 5), ("b=.8", 8)]:
            pipeline.raw.set("k", "params", params)
            assert level_of(pipeline) == level
        assert not pipeline.take("warning")
        for params, cause in [("a=1,c=2", "no parameter c. It has: a, b."), ("a=one", '"a=one"')]:
            pipeline.raw.set("k", "params", params)
            assert [level_of(pipeline), level_of(pipeline)] == [8, 8]
            [warning] = pipeline.take("warning")
            assert cause in warning


@cpu_and_gpu
def test_saving_the_file_reloads_it_and_a_mistake_is_a_warning(route, tmp_path):
    def adding(number):
        return returning(f"in.at(x, y) + ({number} + more) / 255", "PARAM(more, 0);")

    path = tmp_path / "live.cu"
    path.write_text(adding(1))
    with Pipeline.around(cudakernel(route, location=path, params="more=10")) as pipeline:
        assert level_of(pipeline) == 111
        path.write_text(adding(2))
        wait_until(lambda: level_of(pipeline) == 112)

        path.write_text(adding("three"))
        [warning] = wait_until(lambda: pipeline.take("warning"))
        assert f"{path}:2: error:" in warning
        assert level_of(pipeline) == 112
        path.unlink()
        [warning] = wait_until(lambda: pipeline.take("warning"))
        assert "No such file" in warning

        # As editors save it. It no longer has the parameter that is set.
        (tmp_path / "new").write_text(IDENTITY)
        (tmp_path / "new").rename(path)
        wait_until(lambda: level_of(pipeline) == 100)
        [warning] = pipeline.take("warning")
        assert "has no parameter more" in warning


@pytest.mark.gpu
def test_a_new_source_waits_for_the_frames_of_the_old_one():
    source = Frame.noise("RGBA", 64, 48)
    with Pipeline.around(cudakernel(CUDA, IDENTITY), "cuda") as pipeline:
        pipeline.push(source)
        held = pipeline.raw.get("k", "source")
        wait_until(lambda: pipeline.raw.output_caps("k"))
        pipeline.raw.set("k", "source", held + "// saved")
        pipeline.push(source)
        for _ in range(2):
            assert_same_pixels(pipeline.pull(), source)


def test_a_new_source_serves_from_the_next_frame_unless_it_is_wrong():
    with Pipeline.around(cudakernel(CPU, IDENTITY)) as pipeline:
        assert level_of(pipeline) == 100
        pipeline.raw.set("k", "source", returning("1 - in.at(x, y)"))
        assert level_of(pipeline) == 155
        pipeline.raw.set("k", "source", returning("mistake"))
        assert [level_of(pipeline), level_of(pipeline)] == [155, 155]
        [warning] = pipeline.take("warning")
        assert "source:2: error:" in warning
        # It is the last good kernel that is compiled for a new format.
        wide = Frame.of("GRAY16_LE", [np.full((2, 2), 1000)])
        assert (pipeline.process(wide).planes[0] == 64535).all()


def test_a_param_that_was_refused_serves_once_the_kernel_has_it():
    with Pipeline.around(cudakernel(CPU, IDENTITY)) as pipeline:
        assert level_of(pipeline) == 100
        pipeline.raw.set("k", "params", "level=1")
        assert level_of(pipeline) == 100
        pipeline.raw.set("k", "source", returning("Color(level)", "PARAM(level, 0);"))
        assert level_of(pipeline) == 255
        assert len(pipeline.take("warning")) == 1


def test_boxes_stay_on_the_frame():
    source = Frame.noise("GRAY8", 64, 48, boxes=[Box(1, 2, 30, 40)])
    assert process(cudakernel(CPU, IDENTITY), source).boxes == [Box(1, 2, 30, 40)]
