"""The operations among the rest of PyTorch: gradients, compilation, transforms, other arrays."""

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import tv_tensors
from torchvision.transforms import v2

import cudavision
from cudavision import ops, transforms
from cudavision.arrays import as_tensor
from cudavision.card import Card
from support.tensors import (
    CASES,
    apply,
    arguments_for,
    each_operation,
    each_torch_device,
    for_cases,
    noise,
)

pytestmark = [pytest.mark.torch, pytest.mark.filterwarnings("ignore:Input #.*double precision")]

COUNTING = ("histeq", "clahe")


@each_torch_device
@each_operation
def test_opcheck(name, options, device):
    learning = noise((2, 3, 9, 12), torch.float32, device).requires_grad_(name not in COUNTING)
    interleaved = noise((4, 9, 12), torch.uint8, device).movedim(0, 2).contiguous().movedim(2, 0)
    operation = getattr(torch.ops.cudavision, name).default
    for image in [learning, interleaved]:
        torch.library.opcheck(operation, (image,), arguments_for(name, image, options))


@each_torch_device
def test_opcheck_of_the_models_input(device):
    pictures = [noise(shape, torch.uint8, device) for shape in [(2, 3, 9, 12), (1, 20, 7)]]
    torch.library.opcheck(torch.ops.cudavision.resize.default, (pictures, 8, 6))
    arguments = (noise((2, 3, 9, 12), torch.float32, device), "cudahisteq", [0.5] * 3, [0.25] * 3)
    torch.library.opcheck(torch.ops.cudavision.filter_and_normalize.default, arguments)


def check_gradient(function, tensor, step):
    """In float32, so the step is larger than usual."""
    tensor = tensor.requires_grad_()
    assert torch.autograd.gradcheck(
        function, [tensor], eps=step, atol=2e-3, rtol=0, nondet_tol=1e-6
    )


@each_torch_device
@for_cases([case for case in CASES if case[0] not in COUNTING])
def test_the_gradient_equals_finite_differences(name, options, device):
    for shape in [(1, 1, 3), (4, 4, 5), (2, 3, 3, 2)]:
        image = torch.rand(shape, generator=torch.Generator().manual_seed(1)).to(device)
        check_gradient(lambda each: apply(name, each, options), image, 5e-4)


@each_torch_device
def test_the_gradients_of_a_map_and_a_region(device):
    image = noise((2, 4, 5, 6), torch.float32, device)
    seeded = torch.Generator().manual_seed(0)
    between_pixels = torch.randint(-2, 7, (5, 6, 2), generator=seeded) + 0.3
    check_gradient(lambda map: cudavision.remap(image, map), between_pixels.to(device), 0.1)
    region = (0.2 + 0.6 * torch.rand(2, 1, 5, 6, generator=seeded)).to(device)
    check_gradient(lambda each: cudavision.mask(image, each, color=(1, 0, 0.5)), region, 0.1)


@each_torch_device
def test_a_flat_picture_in_half_precision_has_a_finite_gradient(device):
    image = torch.zeros(3, 8, 8, dtype=torch.half, device=device, requires_grad=True)
    cudavision.sobel(cudavision.gaussian(image)).sum().backward()
    assert torch.equal(image.grad, torch.zeros_like(image))


@pytest.mark.parametrize("name", COUNTING)
def test_equalisation_says_that_it_has_no_gradient(name):
    result = apply(name, torch.rand(3, 8, 8, requires_grad=True), {})
    with pytest.raises(RuntimeError, match=f"cudavision.{name} has no gradient"):
        result.sum().backward()


@each_torch_device
def test_a_compiled_model_is_one_graph_with_the_same_result(device):
    gain = torch.tensor(0.7, device=device, requires_grad=True)
    prepare = cudavision.ModelInput(Card(input_width=16, input_height=16, filters="cudahisteq"))
    blur = transforms.Gaussian(1)

    def model(pictures):
        learnt = gain * prepare(cudavision.clahe(pictures))
        return cudavision.sobel(cudavision.zoom_ball(blur(learnt)), scale=0.05).sum()

    # Inductor takes half a minute to make code for a CPU.
    backend = "inductor" if device == "cuda" else "aot_eager"
    pictures = noise((2, 3, 40, 30), torch.uint8, device)
    eager, compiled = (
        model(pictures),
        torch.compile(model, fullgraph=True, backend=backend)(pictures),
    )
    torch.testing.assert_close(compiled, eager)
    torch.testing.assert_close(*(torch.autograd.grad(loss, gain) for loss in (compiled, eager)))


@each_torch_device
@each_operation
def test_a_transform_filters_pictures_and_passes_labels(name, options, device):
    image = noise((3, 20, 30), torch.uint8, "cpu")
    kind = getattr(transforms, name.title().replace("_", ""))
    compose = v2.Compose([kind(**arguments_for(name, image, options)).to(device)])
    image = image.to(device)
    expected = apply(name, image, options)
    assert torch.equal(compose(image), expected)
    result, label = compose(tv_tensors.Image(image), 7)
    assert (type(result), label) == (tv_tensors.Image, 7)
    assert torch.equal(result, expected)
    clip = compose({"clip": tv_tensors.Video(image.expand(2, 2, -1, -1, -1))})["clip"]
    assert torch.equal(clip[1, 1], expected)
    if device == "cpu":
        from_pillow = v2.functional.pil_to_tensor(compose(v2.functional.to_pil_image(image)))
        assert torch.equal(from_pillow, expected)
        assert torch.equal(compose(image.numpy()), expected)
        assert torch.equal(compose(image.numpy(), np.int64(7))[0], expected)


def test_a_pillow_image_of_16_bits_is_not_clipped():
    assert transforms.Gray()(Image.new("I;16", (4, 4), 100 * 257)).getpixel((1, 1)) == 100


def test_forward_mode_is_refused_rather_than_zero():
    with pytest.raises(NotImplementedError, match="no forward-mode gradient"):
        torch.func.jvp(cudavision.gaussian, (torch.ones(3, 4, 4),), (torch.ones(3, 4, 4),))


@each_torch_device
def test_under_autocast_it_filters_in_float32(device):
    image = noise((3, 8, 8), torch.bfloat16, device)
    with torch.autocast(device):
        assert torch.equal(cudavision.gaussian(image), cudavision.gaussian(image.float()))


def test_a_map_without_memory_is_refused():
    with pytest.raises(ValueError, match="is on meta"):
        cudavision.remap(torch.ones(3, 4, 4), torch.empty(4, 4, 2, device="meta"))


def test_a_warp_does_not_leave_boxes_behind():
    boxes = tv_tensors.BoundingBoxes([[1, 1, 5, 5]], format="XYXY", canvas_size=(8, 8))
    sample = tv_tensors.Image(torch.zeros(3, 8, 8)), boxes
    assert transforms.Sobel()(*sample)[1] is boxes
    with pytest.raises(TypeError, match="cannot move BoundingBoxes"):
        transforms.ZoomBall()(*sample)


@pytest.mark.native
def test_the_forked_workers_of_a_data_loader():
    images = [noise((3, 300, 400), torch.uint8, "cpu", seed) for seed in range(4)]
    expected = [cudavision.gaussian(image) for image in images]  # which starts our threads
    options = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 30}
    loader = DataLoader(images, None, collate_fn=transforms.Gaussian(), **options)
    assert all(torch.equal(*pair) for pair in zip(loader, expected, strict=True))


def test_a_numpy_array_is_not_copied():
    picture = noise((3, 20, 30), torch.uint8, "cpu")
    array = picture.permute(1, 2, 0).numpy().copy().transpose(2, 0, 1)
    array.flags.writeable = False
    assert as_tensor(array).data_ptr() == array.ctypes.data
    assert torch.equal(cudavision.sobel(array), cudavision.sobel(picture))
    with pytest.raises(ValueError, match="negative strides"):
        cudavision.sobel(array[::-1])


@pytest.mark.real_gpu
def test_cupy_and_the_cuda_array_interface_need_no_copy():
    cupy = pytest.importorskip("cupy")
    picture = noise((3, 200, 300), torch.uint8, "cuda")
    array = cupy.asarray(np.asarray(picture.cpu()))[:, 10:, ::2]

    class Bare:
        __cuda_array_interface__ = property(lambda _: array.__cuda_array_interface__)

    for stream in [cupy.cuda.Stream.null, cupy.cuda.Stream(non_blocking=True)]:
        for each in [array, Bare()]:
            with stream:
                assert as_tensor(each).data_ptr() == array.data.ptr
                assert torch.equal(
                    cudavision.gaussian(each), cudavision.gaussian(picture[:, 10:, ::2])
                )
    result = cudavision.gray(array)
    assert cupy.from_dlpack(result).data.ptr == result.data_ptr()
    with pytest.raises(ValueError, match="negative strides"):
        cudavision.sobel(array[:, ::-1])


@pytest.mark.parametrize(
    ("cause", "remedy"),
    [
        ("/lib/libstdc++.so.6: version `GLIBCXX_3.4.31' not found", "LD_PRELOAD"),
        ("undefined symbol: _ZN3c105ErrorC2Ev", "--force-reinstall"),
    ],
)
def test_kernels_that_do_not_load_get_the_remedy_for_the_cause(cause, remedy, monkeypatch):
    def fail(_):
        raise OSError("Could not load this library") from OSError(cause)

    monkeypatch.setattr(torch.ops, "load_library", fail)
    assert remedy in ops.load_kernels().split(cause)[1]
