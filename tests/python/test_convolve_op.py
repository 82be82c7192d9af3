"""What is particular to cudavision.convolve. test_ops*.py treat it like the other operations."""

import sys

import cv2
import numpy as np
import pytest
import torch

import cudavision
from cudavision import transforms
from support.commands import run
from support.frames import Frame
from support.pipelines import CPU, STAGED, process
from support.tensors import each_torch_device, noise, tensor_of
from support.weights import correlated, inline, seeded

pytestmark = [pytest.mark.torch, pytest.mark.filterwarnings("ignore:Input #.*double precision")]

CASES = [
    ((3, 3), {}),
    ((2, 4), {"offset": 0.25, "border": "reflect101"}),
    ((1, 7), {"normalize": True}),
    ((10, 9), {"normalize": True, "border": "reflect101"}),
]
each_case = pytest.mark.parametrize(("size", "options"), CASES, ids=str)


@each_torch_device
@each_case
def test_bytes_equal_the_element(size, options, device):
    weights = 1.2 * seeded(*size)
    route = CPU if device == "cpu" else STAGED
    for format in ["GRAY8", "RGB", "RGBP", "RGBA"]:
        frame = Frame.noise(format, 67, 21)
        output = process(route.element("convolve", kernel=inline(weights), **options), frame)
        result = cudavision.convolve(tensor_of(frame, device), weights, **options)
        assert torch.equal(result, tensor_of(output, device)), format


@each_torch_device
@each_case
def test_floats_equal_scipy_and_are_not_clamped(size, options, device):
    weights = 3 * seeded(*size)
    for channels in [1, 3, 4]:
        # Half precision has 11 bits, and the results reach 8.
        for dtype, tolerance in [(torch.float32, 1e-4), (torch.float16, 8e-3)]:
            image = 2 * noise((channels, 19, 37), dtype, device) - 0.5
            expected = correlated(image.movedim(0, 2).cpu().numpy(), weights, **options)
            assert expected.max() > 1
            result = cudavision.convolve(image, weights, **options)
            np.testing.assert_allclose(result.movedim(0, 2).cpu(), expected, atol=tolerance)
            assert torch.equal(result[3:], image[3:])


@each_torch_device
def test_a_65_by_65_kernel_equals_opencv(device):
    image, weights = noise((1, 30, 50), torch.float32, device), seeded(65, 65)
    expected = cv2.filter2D(image[0].double().cpu().numpy(), -1, weights)
    result = cudavision.convolve(image, weights, border="reflect101")
    np.testing.assert_allclose(result[0].cpu(), expected, atol=1e-4)


@each_torch_device
def test_the_kernel_in_any_form(device, tmp_path):
    rows = [[1, 0, 2], [0, -3, 1]]
    np.save(tmp_path / "weights.npy", rows)
    image = noise((3, 9, 12), torch.float32, device)
    expected = cudavision.convolve(image, torch.tensor(rows, dtype=torch.float32))
    for kernel in [
        rows,
        "1 0 2; 0 -3 1",
        tmp_path / "weights.npy",
        np.array(rows, ">i2"),
        np.flip(np.flip(rows).copy()),
        torch.tensor(rows, device=device).mT.contiguous().mT,
        torch.tensor(rows, dtype=torch.bfloat16),
    ]:
        assert torch.equal(cudavision.convolve(image, kernel), expected)
    assert torch.equal(cudavision.convolve(image, rows[0]), cudavision.convolve(image, rows[:1]))


@each_torch_device
@each_case
def test_both_gradients_equal_finite_differences(size, options, device):
    """The result is nearly linear in both, so the step can be large."""
    random = torch.Generator().manual_seed(1)
    for shape, kernel_device in [((1, 1, 3), "cpu"), ((2, 4, 3, 4), device)]:
        image = torch.rand(shape, generator=random).to(device).requires_grad_()
        kernel = torch.tensor(2 * seeded(*size), device=kernel_device).squeeze().requires_grad_()
        assert torch.autograd.gradcheck(
            lambda *both: cudavision.convolve(*both, **options),
            [image, kernel],
            eps=0.02,
            atol=2e-3,
            rtol=0,
            nondet_tol=1e-6,
        )


@each_torch_device
def test_opcheck_with_a_kernel_that_learns(device):
    image = noise((2, 3, 9, 12), torch.float32, device).requires_grad_()
    kernel = torch.tensor(seeded(2, 3), dtype=torch.float32, device=device, requires_grad=True)
    torch.library.opcheck(torch.ops.cudavision.convolve.default, (image, kernel, True))


@each_torch_device
def test_a_transform_learns_a_kernel_that_is_a_parameter(device):
    image = noise((1, 12, 12), torch.float32, device)
    image -= image.mean()
    wanted = cudavision.convolve(image, "emboss")
    layer = transforms.Convolve(torch.nn.Parameter(torch.zeros(3, 3))).to(device)
    optimizer = torch.optim.LBFGS(layer.parameters(), max_iter=60, line_search_fn="strong_wolfe")

    def loss():
        optimizer.zero_grad()
        error = (layer(image) - wanted).square().sum()
        error.backward()
        return error

    optimizer.step(loss)
    emboss = [[-2, -1, 0], [-1, 1, 1], [0, 1, 2]]
    np.testing.assert_allclose(layer.kernel.detach().cpu(), emboss, atol=0.01)


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        ([[1, 2], [3]], "rows differ in length"),
        ([[1, float("nan")]], "row 1, column 2 is NaN"),
        (torch.ones(1, 1, 3, 3), r"two dimensions, but got \[1, 1, 3, 3\]"),
        (torch.ones(1).expand(10**6, 10**6), "longer than 129"),
        ([], "no weights"),
        (torch.ones(3, dtype=torch.cfloat), "real numbers"),
        (np.ones(3, complex), "complex"),
        (torch.ones(3, device="meta"), "is on meta"),
        ("laplacian", "sum to 0"),
    ],
)
def test_a_wrong_kernel_is_refused(kernel, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        cudavision.convolve(torch.ones(3, 4, 4), kernel, normalize=True)


@pytest.mark.real_gpu
def test_a_cuda_graph_holds_small_weights_and_refuses_a_table():
    """In a process of its own, as a failed capture leaves PyTorch's state behind."""
    script = """
import cudavision, torch
image = torch.randint(256, (2, 3, 64, 64), dtype=torch.uint8, device="cuda")
expected, staged = cudavision.convolve(image, "emboss"), torch.zeros_like(image)
with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
    result = cudavision.convolve(staged, "emboss")
staged.copy_(image)
graph.replay()
print(torch.equal(result, expected), flush=True)
with torch.cuda.graph(torch.cuda.CUDAGraph()):
    cudavision.convolve(staged, torch.randn(15, 15))
"""
    ran = run(sys.executable, "-c", script)
    assert ran.stdout.strip() == "True", ran.stderr
    assert "A CUDA graph can capture convolve only" in ran.stderr
