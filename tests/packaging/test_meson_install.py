"""`meson install` of the build under test, into a folder that it was not configured for."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from support import models
from support.commands import run
from support.installed import Elsewhere, libraries_of
from support.machine import BUILD, IS_SANITIZED, ROOT

COMPILER = os.environ.get("CXX", "c++")


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    tree = tmp_path_factory.mktemp("installed")
    installed = run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", tree)
    assert installed.returncode == 0, installed.stdout
    return tree


def only(tree, name):
    (path,) = tree.rglob(name)
    return path


def test_the_plugins_go_where_gstreamer_looks(tree):
    options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    if {option["name"]: option["value"] for option in options}["prefix"] != "/usr/local":
        pytest.skip("this build has a prefix of its own")
    folder = run("pkg-config", "--variable=pluginsdir", "gstreamer-1.0").stdout.strip()
    assert only(tree, "libgstcudavision.so").parent == (tree / folder.lstrip("/")).resolve()


def test_the_filters_need_neither_libtorch_nor_python(tree, tmp_path):
    plugin = only(tree, "libgstcudavision.so")
    libraries = libraries_of(plugin)
    assert not [
        name for name in map(os.path.basename, libraries) if "torch" in name or "python" in name
    ]
    ours = [plugin, *(Path(name) for name in libraries if name.startswith(str(tree)))]
    assert len(ours) == 3
    assert IS_SANITIZED or sum(path.stat().st_size for path in ours) < 25e6
    line = "videotestsrc num-buffers=3 ! cudagaussian ! cudasobel ! fakesink"
    launch = Elsewhere(tmp_path, GST_PLUGIN_PATH=plugin.parent)
    assert "Got EOS" in launch("gst-launch-1.0", *line.split())


def test_a_program_builds_with_the_pkg_config_file(tree, tmp_path):
    description = only(tree, "cudavision-kernels.pc")
    library = only(tree, "libcudavision-kernels.so")
    headers = only(tree, "core").parent
    elsewhere = Elsewhere(tmp_path, PKG_CONFIG_PATH=description.parent)
    moved = f"--define-variable=prefix={headers.parents[1]}"
    flags = shlex.split(elsewhere("pkg-config", moved, "--cflags", "--libs", "cudavision-kernels"))
    page = (ROOT / "docs/installing.md").read_text()
    every_header = "".join(
        f"#include <{path.relative_to(headers)}>\n" for path in headers.rglob("*.h")
    )
    (elsewhere.folder / "blur.cpp").write_text(
        page.split("```cpp")[1].split("```")[0] + every_header
    )
    flags += ["-Wl,--allow-shlib-undefined", f"-Wl,-rpath,{library.parent}"]
    elsewhere(COMPILER, "-std=c++20", "blur.cpp", *flags, "-o", "blur", LD_PRELOAD="")
    # The middle weight of a Gaussian with a sigma of 1 is 1/(2 pi).
    assert elsewhere("./blur") == "41\n"


@pytest.mark.torch
def test_the_command_and_the_classifier_run(tree, tmp_path):
    plugins = only(tree, "libgstcudaclassify.so").parent
    elsewhere = Elsewhere(tmp_path, GST_PLUGIN_PATH=plugins)
    printed = elsewhere(only(tree, "bin/cudavision"), "doctor")
    assert "A model ran" in printed
    assert "An operation ran" in printed


@pytest.mark.torch
def test_the_operations_refuse_another_pytorch():
    script = "import torch; torch.__version__ = '2.9.1'\n"
    script += "import cudavision; cudavision.gray(torch.ones(3, 1, 1))"
    printed = run(sys.executable, "-c", script).stderr
    assert "CudavisionError: cudavision was built against PyTorch 2." in printed
    assert "the installed PyTorch, 2.9.1" in printed


@pytest.mark.torch
@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (
            'extern "C" long aoti_torch_abi_version() { return 2L << 56 | 9L << 48 | 1L << 40; }'
            'extern "C" void cudavision_load_model() { __builtin_trap(); }',
            "the libtorch here is 2.9.",
        ),
        (
            'void gone(); extern "C" void cudavision_load_model() { gone(); }',
            "does not fit (",
        ),
    ],
    ids=["all symbols", "a symbol missing"],
)
def test_the_classifier_refuses_another_libtorch(module, cause, tmp_path):
    """A module of a few lines stands in for ours with that libtorch behind it."""
    elsewhere = Elsewhere(tmp_path)
    (elsewhere.folder / "module.cpp").write_text(module)
    elsewhere(
        COMPILER, "-shared", "-fPIC", "module.cpp", "-o", "cudavision-torch.module", LD_PRELOAD=""
    )
    elsewhere("cp", BUILD / "gst/infer/libgstcudaclassify.so", ".")
    models.save(models.MeanColor(), elsewhere.folder / "model.pt")
    libraries = [BUILD / "gst/common", BUILD / "kernels", os.environ.get("LD_LIBRARY_PATH", ".")]
    line = "videotestsrc ! cudaclassify model=model.pt ! fakesink"
    ran = elsewhere.attempt(
        "gst-launch-1.0",
        *line.split(),
        GST_PLUGIN_PATH=".",
        LD_LIBRARY_PATH=":".join(map(str, libraries)),
    )
    assert ran.returncode > 0
    assert "cudavision was built against PyTorch 2." in ran.stderr
    assert cause in ran.stderr
