from pathlib import Path

import pytest

from support.commands import count_passes, run, run_pytest
from support.machine import IS_SANITIZED, WITH_STAND_IN, WITHOUT_GPU
from support.pipelines import has_gpu


@pytest.fixture
def stand_in(tmp_path):
    env = WITH_STAND_IN | {"GST_REGISTRY": str(tmp_path / "registry")}
    if has_gpu():
        # nvcodec would hand the stand-in's contexts to the real NVDEC library, which then hangs.
        env["GST_PLUGIN_SYSTEM_PATH"] = str(tmp_path)
        folder = run("pkg-config", "--variable=pluginsdir", "gstreamer-1.0").stdout.strip()
        for plugin in Path(folder).glob("*.so"):
            if "nvcodec" not in plugin.name:
                (tmp_path / plugin.name).symlink_to(plugin)
    return env


@pytest.mark.vectorised  # so that CI runs it in both builds
def test_the_elements_gpu_paths_on_the_stand_in_driver(stand_in):
    """All but the kernels themselves. A real GPU lacks only the failures on request."""
    files, least = ["tests/gst"], 300
    if has_gpu():
        files, least = ["tests/gst/test_errors.py"], 20
    elif IS_SANITIZED:  # these hold and release the most memory
        files, least = [f"tests/gst/test_{name}.py" for name in ["errors", "lifecycle"]], 40
    # The CPU's kernels have been through every case already, so three formats will do.
    cases = "not (definition and not NV12 and not YUY2 and not GRAY16) and not timm and not package"
    chosen = ["-m", "gpu and not heavy and not measures_memory", "-k", cases]
    assert count_passes(*files, *chosen, env=stand_in) >= least


@pytest.mark.torch
@pytest.mark.measures_memory
def test_the_elements_gpu_memory_on_the_stand_in_driver(stand_in):
    if has_gpu():
        pytest.skip("these tests run on the real GPU")
    files = ["tests/gst/test_batching.py", "tests/gst/test_lifecycle.py"]
    assert count_passes(*files, "-m", "gpu and measures_memory", env=stand_in) >= 3


def test_require_gpu_fails_without_a_real_one(stand_in):
    for env in [WITHOUT_GPU, stand_in]:
        tested = run_pytest("--require-gpu", "tests/kernels", env=env)
        assert tested.returncode == 1
        assert "there is no GPU" in tested.stdout + tested.stderr
