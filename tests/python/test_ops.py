"""The PyTorch operations' results, for every type and layout."""

import cv2
import numpy as np
import pytest
import torch

import cudavision
from support import tensors
from support.frames import Frame
from support.pipelines import CPU, STAGED, process
from support.tensors import apply, each_case, each_operation, each_torch_device, noise, tensor_of

pytestmark = pytest.mark.torch

DTYPES = [torch.uint8, torch.float16, torch.float32]


def element_for(name, options, frame, route, folder):
    further = tensors.further_input(name, frame.height, frame.width)
    if name == "remap":
        np.save(folder / "map.npy", further["map"])
        options = {"map": folder / "map.npy", **options}
    elif name == "mask":
        cv2.imwrite(str(folder / "region.png"), further["region"])
        color = "#" + bytes(round(255 * part) for part in options.get("color", [0] * 3)).hex()
        options = {"location": folder / "region.png", **options, "color": f'"{color}"'}
    elif name == "clahe":
        name, options = "histeq", {"method": "clahe", **options}
    return route.element(name.replace("_", ""), **options)


@each_torch_device
@each_case
def test_it_equals_its_element(name, options, device, tmp_path):
    for format in ["GRAY8", "RGB", "RGBP", "RGBA"]:
        for size in [(320, 72), (131, 45)]:
            frame = Frame.noise(format, *size)
            element = element_for(
                name, options, frame, CPU if device == "cpu" else STAGED, tmp_path
            )
            expected = tensor_of(process(element, frame), device)
            assert torch.equal(apply(name, tensor_of(frame, device), options), expected), frame.caps


@each_torch_device
@each_case
@pytest.mark.vectorised
def test_floats_equal_the_definition(name, options, device):
    for format, size in [
        ("GRAY8", (1, 1)),
        ("GRAY8", (67, 35)),
        ("RGBP", (600, 19)),
        ("RGBA", (9, 40)),
    ]:
        frame = Frame.noise(format, *size)
        expected = tensors.defined(name, frame, options)
        # Equalisation's curves are in whole levels. Half precision has 11 bits.
        for dtype, levels in [(torch.float32, 0.03), (torch.float16, 0.6)]:
            image = (tensor_of(frame, device) / 255).to(dtype)
            errors = abs(255 * apply(name, image, options).cpu().double().numpy() - expected)
            bound = levels + (name in ("histeq", "clahe"))
            assert errors[~np.isnan(expected)].max() <= bound, (frame.caps, dtype)


@each_torch_device
@pytest.mark.parametrize("name", ["histeq", "clahe"])
def test_floats_are_equalised_as_their_levels_are(name, device):
    image = noise((2, 3, 50, 70), torch.uint8, device)
    assert (255 * apply(name, image / 255, {}) - apply(name, image, {})).abs().max() < 1e-4


def layouts_of(batch):
    count, channels, height, width = batch.shape
    room = batch.new_zeros(2 * count, channels + 2, 2 * height + 3, 2 * width + 5)
    yield "channels last", batch.contiguous(memory_format=torch.channels_last)
    yield "transposed", batch.mT.contiguous().mT
    yield "channels first", batch.transpose(0, 1).contiguous().transpose(0, 1)
    yield "cropped", room[1 : count + 1, 2:, 3 : height + 3, 1 : width + 1].copy_(batch)
    yield "stepped", room[::2, :channels, : 2 * height : 2, 1 : 2 * width : 2].copy_(batch)
    room = room.contiguous(memory_format=torch.channels_last)
    yield "some channels", room[:count, 1:-1, :height, :width].copy_(batch)
    room = room[:, :channels].contiguous(memory_format=torch.channels_last)
    yield "cropped, channels last", room[count:, :, 1 : height + 1, 3 : width + 3].copy_(batch)


@each_torch_device
@each_operation
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.vectorised
def test_a_batch_in_any_layout_equals_its_pictures_alone(name, options, dtype, device):
    for channels in [1, 3, 4]:
        batch = noise((3, channels, 37, 64), dtype, device)
        alone = torch.stack([apply(name, picture, options) for picture in batch])
        assert torch.equal(apply(name, batch, options), alone)
        for layout, image in layouts_of(batch):
            result = apply(name, image, options)
            # A compiler may order the sums of one layout's loop in another way.
            tolerance = 0 if dtype == torch.uint8 else 2 * torch.finfo(dtype).eps
            torch.testing.assert_close(result, alone, rtol=0, atol=tolerance, msg=layout)
            assert torch.equal(image, batch)
        repeated = apply(name, batch[:1].expand(2, -1, -1, -1), options)
        assert torch.equal(repeated, alone[[0, 0]])


@each_torch_device
@pytest.mark.parametrize("name", ["histeq", "clahe"])
def test_each_picture_of_a_long_batch_gets_its_own_curves(name, device):
    """A GPU counts the later pictures while it finishes the earlier ones."""
    frames = 40 if device == "cuda" else 4
    batch = noise((frames, 1, 720, 1280), torch.uint8, device)
    batch //= torch.arange(1, frames + 1, dtype=torch.uint8, device=device).view(-1, 1, 1, 1)
    theirs = cv2.equalizeHist if name == "histeq" else cv2.createCLAHE(2).apply
    expected = np.stack([theirs(picture) for picture in batch[:, 0].cpu().numpy()])
    result = getattr(cudavision, name)(batch)[:, 0].cpu().numpy()
    assert abs(result - expected.astype(np.int16)).max() <= (name == "clahe")


@each_torch_device
@each_operation
def test_an_empty_batch_and_one_too_large_for_a_launch(name, options, device):
    for dtype in [torch.uint8, torch.float32]:
        batch = noise((3, 3, 3, 4), dtype, device)
        assert apply(name, batch[:0], options).shape == (0, 3, 3, 4)
        copies = 23000 if device == "cuda" else 300
        many = apply(name, batch.repeat(copies, 1, 1, 1), options)
        assert torch.equal(many, apply(name, batch, options).repeat(copies, 1, 1, 1))


@each_torch_device
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.vectorised
def test_each_picture_has_its_own_region_of_any_type(dtype, device):
    image = noise((3, 3, 20, 48), dtype, device)
    regions = noise((3, 1, 20, 48), torch.uint8, device, seed=5) > 60
    for region in [
        regions,
        regions.byte() * 255,
        regions.half(),
        regions.float().mT.contiguous().mT,
    ]:
        assert torch.equal(cudavision.mask(image, region), image * regions)
        assert torch.equal(cudavision.mask(image, region[1], "inside"), image * ~regions[1])


@pytest.mark.real_gpu
@each_operation
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32], ids=str)
def test_it_works_on_the_current_stream_in_few_launches(name, options, dtype):
    """A graph holds only what went to the stream that was being captured."""
    from cuda.bindings import runtime

    if name == "convolve":
        pytest.skip("a kernel on the GPU cannot be captured; test_convolve_op.py has one that can")
    image = noise((8, 3, 64, 64), dtype, "cuda")
    operation, arguments = getattr(cudavision, name), tensors.arguments_for(name, image, options)
    expected = operation(image, **arguments)
    staged = torch.zeros_like(image)
    graph = torch.cuda.CUDAGraph(keep_graph=True)
    with torch.cuda.graph(graph):
        result = operation(staged, **arguments)
    staged.copy_(image)
    graph.replay()
    assert torch.equal(result, expected)
    launches = runtime.cudaGraphGetNodes(graph.raw_cuda_graph())[2]
    assert launches == (1 if name not in ("histeq", "clahe") else 2 if dtype == torch.uint8 else 4)


@each_operation
def test_a_wrong_image_is_refused(name, options):
    image = noise((3, 20, 30), torch.float32, "cpu")
    operation, arguments = getattr(cudavision, name), tensors.arguments_for(name, image, options)
    for wrong, kind, text in [
        (image.double(), TypeError, "uint8, float16 or float32, but got float64"),
        (image.long(), TypeError, "but got int64"),
        (image.bfloat16(), TypeError, "but got bfloat16"),
        (image.permute(1, 2, 0), ValueError, r"\[C,H,W\].*but got \[20, 30, 3\].*movedim"),
        (image.permute(1, 2, 0)[None], ValueError, "movedim"),
        (image[0], ValueError, r"image\[None\]"),
        (image[:2], ValueError, "1, 3 or 4 channels"),
        (image[:, :0], ValueError, "from 1 to 16384"),
        (image[:, :1, :1].expand(3, 1, 16385), ValueError, "from 1 to 16384"),
        (image.tolist(), TypeError, "Expected a tensor.*but got list"),
    ]:
        with pytest.raises(kind, match=text):
            operation(wrong, **arguments)


@pytest.mark.parametrize(
    ("name", "options", "text"),
    [
        ("gaussian", {"sigma": -1}, "sigma is -1, but must be from 0 to 42"),
        ("gaussian", {"size": 4}, "must be odd"),
        ("gaussian", {"size": 2**32 + 3}, "out of range"),
        ("gaussian", {"border": "wrap"}, '"replicate" or "reflect101"'),
        ("sobel", {"scale": float("nan")}, "scale is nan"),
        ("clahe", {"tiles": 0}, "tiles is 0, but must be from 1 to 64"),
        ("zoom_ball", {"zoom": 0}, "zoom is 0"),
        ("remap", {"map": torch.zeros(2, 20, 30)}, r"a map of \[20, 30, 2\]"),
        ("remap", {"map": torch.zeros(20, 30, 2).double()}, "a map of float32"),
        ("mask", {"region": torch.zeros(30, 20)}, "H=20 and W=30"),
        ("mask", {"region": torch.zeros(3, 20, 30)}, r"\[N,1,H,W\]"),
        ("mask", {"region": torch.zeros(20, 30).long()}, "a region of bool"),
        ("mask", {"color": (255, 0, 0)}, "must be from 0 to 1"),
        ("mask", {"color": (1,)}, "three numbers"),
    ],
)
def test_a_wrong_setting_is_refused(name, options, text):
    with pytest.raises((ValueError, TypeError), match=text):
        apply(name, noise((3, 3, 20, 30), torch.uint8, "cpu"), options)


@pytest.mark.real_gpu
@pytest.mark.parametrize("name", ["remap", "mask"])
@pytest.mark.parametrize(("first", "second"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_tensors_on_different_devices_are_refused(name, first, second):
    image = noise((3, 20, 30), torch.uint8, first)
    with pytest.raises(ValueError, match=f"on the image's device, {first}.*but it is on {second}"):
        apply(name, image, tensors.arguments_for(name, image.to(second), {}))
