"""What loads when. Each test needs a new process."""

import os
import sys

import pytest

from support.commands import cudavision, run


def python(script):
    ran = run(sys.executable, "-c", script)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def without(module, folder, error):
    """The environment in which importing that module raises `error`."""
    (folder / "sitecustomize.py").write_text(
        "import sys\n"
        "class Finder:\n"
        "    def find_spec(name, *_):\n"
        f"        if name == {module!r}: raise {error}\n"
        "sys.meta_path.insert(0, Finder)\n"
    )
    return {"PYTHONPATH": f"{folder}:{os.environ['PYTHONPATH']}"}


@pytest.mark.parametrize(
    "words",
    [
        ["--help"],
        ["train", "--help"],
        pytest.param(["plugin-path"], marks=pytest.mark.torch),
        ["doctor", "videotestsrc num-buffers=1 ! fakesink"],
    ],
    ids=" ".join,
)
def test_a_command_that_does_not_use_torch_does_not_import_it(words, tmp_path):
    ran = cudavision(*words, env=without("torch", tmp_path, "SystemExit('torch was imported')"))
    assert ran.returncode == 0, ran.stderr


def test_the_demo_and_the_fleet_load_neither_torch_nor_gstreamer_on_import():
    python(
        "import sys, cudavision.demo, cudavision.fleet.command, cudavision.fleet.worker\n"
        "assert not {'torch', 'gi', 'cudavision._pipeline'} & set(sys.modules)"
    )


@pytest.mark.torch
@pytest.mark.parametrize(
    "modules", ["cudavision, torch", "torch, cudavision", "cudavision.gradients, torch"]
)
def test_the_operations_are_registered_in_any_order(modules):
    python(f"import {modules}; torch.ops.cudavision.gray(torch.ones(3, 1, 1))")


@pytest.mark.torch
def test_names_and_submodules_load_on_first_use():
    python(
        "import cudavision\n"
        "assert 'gray' in dir(cudavision) and not hasattr(cudavision, 'grey')\n"
        "assert cudavision.card.Card and cudavision.gray is cudavision.functional.gray\n"
        "from cudavision import *"
    )


def test_a_cpp_library_that_is_too_old_gets_its_remedy(tmp_path):
    error = "ImportError('libstdc++.so.6: version GLIBCXX_3.4.32 not found')"
    ran = cudavision("--help", env=without("cudavision._readers", tmp_path, error))
    assert "LD_PRELOAD" in ran.stderr


def test_doctor_reports_a_torch_that_fails_to_import(tmp_path):
    ran = cudavision("doctor", env=without("torch", tmp_path, "OSError('libcudnn.so.9 is gone')"))
    assert ran.returncode == 1
    assert "ok    GStreamer" in ran.stdout
    assert "FAILS PyTorch:            It cannot be imported (OSError: libcudnn.so.9" in ran.stdout
    assert ran.stderr == "cudavision: This must be mended: PyTorch.\n"


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        ("ModuleNotFoundError", "built without GStreamer"),
        ("ImportError('libgstreamer-1.0.so.0 is not found')", "install cudavision again"),
    ],
    ids=["not built", "library missing"],
)
def test_a_command_says_why_it_has_no_gstreamer(error, remedy, tmp_path):
    ran = cudavision("demo", env=without("cudavision._pipeline", tmp_path, error), cwd=tmp_path)
    assert ran.returncode == 1
    assert ran.stderr.startswith("cudavision: ")
    assert remedy in ran.stderr
