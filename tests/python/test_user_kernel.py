"""cudavision.kernel, and the functions that a kernel may call."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from scipy import special

import cudavision
from support.commands import run
from support.tensors import each_torch_device
from support.user_kernels import GALLERY, IDENTITY, PROBE, probed, returning

probe = cudavision.kernel(PROBE)
# White, and the largest error.
TYPES = {torch.uint8: (255, 0.51), torch.float16: (1, 5e-4), torch.float32: (1, 2e-6)}


def noise(shape, dtype, device):
    values = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    return (values * TYPES[dtype][0]).to(device, dtype)


def assert_probed(result, batch, **params):
    assert (result.shape, result.dtype, result.device) == (batch.shape, batch.dtype, batch.device)
    white, tolerance = TYPES[batch.dtype]
    for ours, picture in zip(result.cpu().double(), batch.cpu().double(), strict=True):
        colors = np.ones((*picture.shape[1:], 4))
        colors[..., : max(len(picture), 3)] = picture.movedim(0, -1).numpy() / white
        expected = probed(colors, **params).clip(0, 1)
        if len(picture) == 1:
            expected = expected[..., :3] @ [[0.299], [0.587], [0.114]]
        errors = ours.movedim(0, -1).numpy() - white * expected[..., : len(picture)]
        assert abs(errors).max() <= tolerance


@each_torch_device
@pytest.mark.parametrize(
    ("dtype", "channels", "is_last"),
    [
        (torch.uint8, 3, False),
        (torch.uint8, 3, True),
        (torch.uint8, 4, False),
        (torch.float16, 3, False),
        (torch.float16, 4, True),
        (torch.float32, 1, False),
        (torch.float32, 3, True),
    ],
    ids=str,
)
def test_equals_float64_in_every_layout(device, dtype, channels, is_last):
    layout = torch.channels_last if is_last else torch.contiguous_format
    whole = noise((3, channels, 21, 144), dtype, device).contiguous(memory_format=layout)
    result = probe(whole, time=0.125, shift=-0.1)
    assert_probed(result, whole, time=0.125, shift=-0.1)
    assert result.stride() == whole.stride()
    for part in [whole[::2, :, 1:, 3:-2], whole[..., ::3], whole[:1].expand(2, -1, -1, -1)]:
        assert_probed(probe(part), part)
    assert torch.equal(probe(whole[1]), probe(whole)[1])
    assert probe(whole[:0]).shape == whole[:0].shape


@each_torch_device
def test_threads_and_streams_keep_their_own_params(device):
    batch = noise((2, 3, 64, 256), torch.uint8, device)
    if batch.is_cuda:
        torch.cuda.synchronize()

    def last_of_ten(gain):
        with torch.cuda.stream(torch.cuda.Stream() if batch.is_cuda and gain > 1 else None):
            return [probe(batch, gain=gain) for _ in range(10)][-1].cpu()

    gains = [0.5, 0.9, 1.1, 1.5]
    with ThreadPoolExecutor(4) as threads:
        for gain, result in zip(gains, threads.map(last_of_ten, gains), strict=True):
            assert_probed(result.to(device), batch, gain=gain)


@each_torch_device
def test_more_pictures_than_one_launch_takes(device):
    batch = noise((70_000, 1, 1, 1), torch.float32, device)
    torch.testing.assert_close(probe(batch, gain=0.5), batch / 2)


def smoothstep(v):
    return np.clip(v, 0, 1) ** 2 * (3 - 2 * np.clip(v, 0, 1))


# Of a `v` in -2..2.
FUNCTIONS = {
    "sin(9 * v) + cosf(v) + tan(v / 2)": lambda v: np.sin(9 * v) + np.cos(v) + np.tan(v / 2),
    "asin(v / 2) * acos(v / 2) + atan(v)": lambda v: np.asin(v / 2) * np.acos(v / 2) + np.atan(v),
    "atan2(v, -1) + hypot(v, 2) - pi": lambda v: np.atan2(v, -1) + np.hypot(v, 2) - np.pi,
    "exp(v) - exp2(v) + sinh(v) - cosh(v)": lambda v: np.exp(v) - 2**v + np.sinh(v) - np.cosh(v),
    "log(v + 3) + log2(v + 3) - log10(v + 3)": lambda v: np.log(v + 3) * 2.00840055898571,
    "pow(v, 2) - pow(v, 3) / 2 + pow(0 * v, 0)": lambda v: v**2 - v**3 / 2 + 1,
    "isnan(pow(v, 0.5)) ? -1 : pow(v, 0.5)": lambda v: np.where(v < 0, -1, abs(v) ** 0.5),
    "sqrt(abs(v)) + cbrt(v) + sqrt(4)": lambda v: abs(v) ** 0.5 + np.cbrt(v) + 2,
    "floor(v) + ceil(v) + trunc(v) + fract(v)": lambda v: np.ceil(v) + np.trunc(v) + v,
    "fmod(v, 0.75) + copysign(1, v) + round(v)": lambda v: (
        np.fmod(v, 0.75) + np.sign(v) + v.round()
    ),
    "min(v, 0.5) + max(1, v) + clamp(v, -1, 0)": lambda v: (
        v.clip(None, 0.5) + v.clip(1) + v.clip(-1, 0)
    ),
    "max(7, 2) / 2 + abs(-3) / 2 + clamp(9, 0, 3) / 2": lambda v: 5,
    "mix(1, 3, v) + step(1, v) + smoothstep(0, 1, v)": lambda v: (
        1 + 2 * v + (v >= 1) + smoothstep(v)
    ),
    "mod(v, 0.75) + mod(v, -1) + sign(v) + isinf(v)": lambda v: v % 0.75 + v % -1 + np.sign(v),
    "rsqrt(v + 3) + log1p(v + 2) - expm1(v) + erf(v)": lambda v: (
        (v + 3) ** -0.5 + np.log1p(v + 2) - np.expm1(v) + special.erf(v)
    ),
    "max(0.5, sqrt(v)) + min(log(v), 0)": lambda v: np.where(
        v < 0, 0.5, (abs(v) ** 0.5).clip(0.5) + np.log(abs(v)).clip(None, 0)
    ),
    "mix(Color(1), Color(3), Color(0, v, 0)).g": lambda v: 1 + 2 * v,
    "luma(Color(v, 0, 1)) + dot(-Color(v), {1, 2, 0, 9})": lambda v: 0.299 * v + 0.114 - 3 * v,
    "(2 / (Color(v) + 3) - 1).g + pow(Color(0, 0, v), 2).b": lambda v: 2 / (v + 3) - 1 + v**2,
}


@each_torch_device
def test_the_functions_equal_numpys(device):
    cases = "".join(f"case {row}: return {text};\n" for row, text in enumerate(FUNCTIONS))
    helper = f"float f(int row, float v) {{ switch (row) {{ {cases} }} return 0; }}"
    kernel = cudavision.kernel(returning("Color(f(y, 4 * in.at(x, y).r - 2) / 32 + 0.5f)", helper))
    given = (np.arange(64) + 0.5) / 64
    image = torch.tensor(given, dtype=torch.float32, device=device).repeat(1, len(FUNCTIONS), 1)
    results = (kernel(image)[0].cpu().numpy() - 0.5) * 32
    for (text, function), result in zip(FUNCTIONS.items(), results, strict=True):
        np.testing.assert_allclose(result, function(4 * given - 2), atol=1e-4, err_msg=text)


def test_a_users_own_functions_may_have_the_names_of_ours():
    own = """
    __device__ float luma(Color c) { return c.g; }
    static float clamp(float v, float, float) { return v / 2; }
    const float weights[] = {0.5, 1};
    """
    kernel = cudavision.kernel(returning("Color(clamp(luma(in.at(x, y)), 0, 1) * weights[x])", own))
    assert kernel(torch.ones(1, 1, 2)).flatten().tolist() == pytest.approx([0.25, 0.5])


def test_it_takes_a_path_and_an_array_and_can_be_pickled():
    kernel = pickle.loads(pickle.dumps(cudavision.kernel(GALLERY / "dilate.cu")))
    assert kernel.params == ("radius",)
    assert kernel(np.uint8([[[0, 0, 0, 9]]]), radius=2).tolist() == [[[0, 9, 9, 9]]]


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: probe(torch.zeros(1, 2, 2), gian=1), ValueError, "no parameter gian.*gain, shift"),
        (lambda: probe(torch.zeros(1, 2, 2), gain=np.nan), ValueError, "gain is nan"),
        (lambda: probe(torch.zeros(1, 2, 2), gain=1e39), ValueError, "not a finite float32"),
        (lambda: probe(torch.zeros(8, 8, 3)), ValueError, "movedim"),
        (lambda: probe(torch.zeros(3, 0, 8)), ValueError, "from 1 to 16384"),
        (lambda: probe(torch.zeros(3, 2, 2).double()), TypeError, "float64"),
        (lambda: probe(torch.zeros(3, 2, 2, device="meta")), ValueError, "meta"),
        (lambda: probe(torch.zeros(3, 2, 2, requires_grad=True)), ValueError, "no gradient"),
        (lambda: cudavision.kernel(returning("z"))(torch.zeros(1, 1, 1)), ValueError, "source:2:"),
        (lambda: cudavision.kernel(str(GALLERY / "median.cu")), ValueError, "pathlib.Path"),
        (lambda: cudavision.kernel(GALLERY / "none.cu"), ValueError, "No such file"),
        (lambda: cudavision.kernel(IDENTITY.encode()), TypeError, "bytes"),
    ],
)
def test_refusals_name_the_cause(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_compiling_runs_no_other_librarys_fork_handler(tmp_path):
    """Some abort when two threads fork at once."""
    script = f"""
import ctypes
from cudavision._user_kernel import Program, Source
forks = []
handler = ctypes.CFUNCTYPE(None)(lambda: forks.append(1))
ctypes.CDLL(None)["__register_atfork"](handler, None, None, None)
print(Program(Source("source", {IDENTITY!r}), "RGB", 1, None).was_cached, forks)
"""
    ran = run(sys.executable, "-c", script, env={"CUDAVISION_CACHE": str(tmp_path)})
    assert ran.stdout == "False []\n", ran.stderr
