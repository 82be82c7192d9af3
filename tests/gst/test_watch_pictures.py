"""frame.tensor(): its colours, how long it stays good, and where it is made."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import cudavision
from cudavision import Box, CudavisionError, Object
from support import reference
from support.detectors import BACKGROUND
from support.frames import MATRIX_CODES, RGB_FORMATS, YUV_FORMATS, Frame
from support.hdr import as_hdr
from support.machine import current_context
from support.pipelines import CPU, Pipeline, app_sink, cpu_and_gpu
from support.tracing import Trace
from support.watching import FRAMES, HEIGHT, WIDTH, boxes_in, picture_of, rgb_of, write_walk

pytestmark = pytest.mark.torch


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    return write_walk(tmp_path_factory.mktemp("watch") / "walk.mkv")


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    path = tmp_path_factory.mktemp("watch") / "noise.png"
    Image.fromarray(Frame.noise("RGB", 67, 35).planes[0]).save(path)
    return path


def converted(photo, format, colorimetry, route, backend):
    """What `watch` gives of the photo in that form, and the same frame as it is stored."""
    caps = f"video/x-raw,format={format},colorimetry=(string){colorimetry}"
    chain = f"video/x-raw,format=RGB ! videoconvert ! {caps}"
    with Pipeline(f"cudaurisrc backend=cpu uri={photo} ! {chain} ! {app_sink()}") as pipeline:
        stored = pipeline.pull()
    upload = route.upload.replace("cudagaussian", "cudagaussian backend=cuda")
    [frame] = cudavision.watch(photo, f"{chain} ! {upload}", backend=backend)
    assert frame._picture.cuda_device() == (0 if route.memory == "cuda" else None)
    return rgb_of(frame), stored


@cpu_and_gpu
def test_the_colours_of_every_format_range_and_matrix(route, photo):
    for format in route.formats:
        is_yuv = format in YUV_FORMATS
        cases = [(True, "bt601"), (True, "bt709"), (False, "bt709"), (True, "bt2020")]
        for limited, matrix in cases if is_yuv else [(False, "unknown")]:
            code = 1 if format in RGB_FORMATS else MATRIX_CODES[matrix]
            rgb, stored = converted(
                photo, format, f"{1 + limited}:{code}:5:1", route, route.backend
            )
            expected = 255 * reference.to_rgb(replace(stored, matrix=matrix))
            assert (stored.format, stored.limited) == (format, limited)
            assert abs(rgb - expected).max() < 0.51, (format, limited, matrix)


@cpu_and_gpu
@pytest.mark.parametrize("transfer", ["hlg", "pq"])
def test_hdr_that_was_made_of_sdr_comes_back(route, transfer, tmp_path):
    """A photo holds the signal, whose 8 bits cost a few levels."""
    color = np.array([200, 120, 90])
    signal = 255 * reference.to_rgb(as_hdr((color / 255) ** 2.4, transfer))
    Image.fromarray(signal.round().astype(np.uint8)).save(tmp_path / "signal.png")
    # With the source on the CPU, the uploader makes a context in which PyTorch could not read.
    rgb, _ = converted(tmp_path / "signal.png", "P010_10LE", f"bt2100-{transfer}", route, "cpu")
    assert abs(rgb - color).max() <= 4 < 20 < abs(signal - color).max()


@cpu_and_gpu
@pytest.mark.parametrize("chain", ["", "cudagaussian sigma=0.01", "cudasobel ! cudagray"])
def test_kept_frames_keep_their_pictures_after_the_loop(route, chain, walk):
    now = [rgb_of(frame) for frame in cudavision.watch(walk, chain, backend=route.backend)]
    kept = list(cudavision.watch(walk, chain, backend=route.backend))
    assert {frame._picture.cuda_device() for frame in kept} == {None if route is CPU else 0}
    assert np.array_equal([rgb_of(frame) for frame in kept], now)
    assert len({picture.tobytes() for picture in now}) == FRAMES
    if "sobel" not in chain:
        assert np.array_equal(now, [picture_of(index) for index in range(FRAMES)])


@cpu_and_gpu
def test_only_the_latest_of_many_kept_frames_keep_their_pictures(route, walk, request):
    from cudavision._watch import Picture

    usual, Picture.most_bytes = Picture.most_bytes, 10 * 3 * WIDTH * HEIGHT
    request.addfinalizer(lambda: setattr(Picture, "most_bytes", usual))
    kept = list(cudavision.watch(walk, backend=route.backend))
    assert [frame.index for frame in kept] == list(range(FRAMES))
    assert np.array_equal(rgb_of(kept[-2]), picture_of(FRAMES - 2))
    with pytest.raises(CudavisionError, match=r"Frame 19 has no picture.*only the latest"):
        kept[19].tensor()


@cpu_and_gpu
def test_a_function_sees_the_frame_and_its_boxes_are_hidden(route, walk):
    def find_red(frame):
        rows, columns = np.nonzero(rgb_of(frame)[..., 0] > 200)
        corners = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        return [Object("red", 0.9, Box.from_corners(*corners))]

    chain = "cudamask roi-labels=red cover=inside"
    frames = list(cudavision.watch(walk, chain, detect=find_red, backend=route.backend))
    assert [frame.objects[0].box for frame in frames] == [boxes_in(i)[0] for i in range(FRAMES)]
    for index, frame in enumerate(frames):
        rgb = rgb_of(frame)
        assert rgb[..., 0].max() <= BACKGROUND
        assert np.array_equal(rgb[64:], picture_of(index)[64:])


@pytest.mark.parametrize("backend", ["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)])
def test_a_crop_is_the_part_of_its_box_within_the_frame(backend, photo):
    [frame] = cudavision.watch(photo, "video/x-raw(ANY),format=NV12", backend=backend)
    whole = frame.tensor()
    assert (whole.device.type, whole.dtype, whole.shape) == (backend, torch.uint8, (3, 35, 67))
    assert torch.equal(frame.tensor(Box(3, 5, 20, 11)), whole[:, 5:16, 3:23])
    assert torch.equal(frame.tensor(Box(-4, 30, 9, 99)), whole[:, 30:, :5])
    assert torch.equal(frame.tensor(Box(0.5, 1.5, 2, 2)), whole[:, 1:4, :3])
    assert frame.tensor(Box(70, -9, 5, 5)).numel() == 0
    assert not torch.equal(whole.zero_(), frame.tensor())


def test_a_format_that_the_kernels_lack_gives_results_but_no_picture(photo):
    [frame] = cudavision.watch(photo, "videoconvert ! video/x-raw,format=NV21", backend="cpu")
    assert (frame.width, frame.height) == (67, 35)
    with pytest.raises(CudavisionError, match="NV21 is not a supported format"):
        frame.tensor()


@pytest.mark.real_gpu
@pytest.mark.parametrize("is_default", [True, False])
def test_a_tensor_is_ordered_with_a_busy_stream(is_default, walk):
    """Its kernel is queued behind other work, while the frame is dropped and the pool goes on."""
    copies = []
    with torch.cuda.stream(torch.cuda.default_stream() if is_default else torch.cuda.Stream()):
        context = torch.ones(1, device="cuda").item() and current_context()
        for frame in cudavision.watch(walk):
            torch.cuda._sleep(10**7)
            copies.append(frame.tensor().clone())
        pictures = torch.stack(copies).permute(0, 2, 3, 1).cpu()
    assert np.array_equal(pictures, [picture_of(index) for index in range(FRAMES)])
    assert current_context() == context


@pytest.mark.real_gpu
@pytest.mark.traces
def test_a_tensor_copies_nothing_to_the_host(tmp_path):
    clip = tmp_path / "clip.mp4"
    with Pipeline(
        "videotestsrc num-buffers=100 ! video/x-raw,format=I420,width=640,height=360 "
        f"! x264enc ! mp4mux ! filesink location={clip}"
    ) as pipeline:
        pipeline.finish()

    def trace(name, use):
        (tmp_path / name).mkdir()
        loop = f"for frame in cudavision.watch({str(clip)!r}, 'cudasobel'): {use}"
        return Trace([sys.executable, "-c", f"import torch, cudavision\n{loop}"], tmp_path / name)

    ours = trace("ours", "assert frame.tensor().is_cuda")
    conversions = sum(n for name, n in ours.seen["kernel"].items() if "rgb_kernel" in name)
    assert ours.all_frames == 100
    assert conversions >= ours.frames - 10  # the loop runs a few frames behind the marks
    ours.assert_no_frame_crosses(640 * 360 * 3 // 2)
    with pytest.raises(AssertionError, match="a frame crossed"):
        trace("copying", "frame.tensor().cpu()").assert_no_frame_crosses(640 * 360 * 3 // 2)
