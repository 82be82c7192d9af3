import re
import shlex
import sys

import pytest

from cudavision.cli import main
from cudavision.doctor import check_compilers
from support.commands import cudavision, run
from support.machine import BUILD, WITH_STAND_IN, WITHOUT_GPU
from support.pipelines import CUDA_CAPS, has_gpu

SOURCE = "videotestsrc is-live=true ! video/x-raw,format=NV12,width=160,height=128,framerate=10/1"


@pytest.mark.torch
def test_a_whole_machine(capsys):
    assert main(["doctor"]) == 0
    printed = capsys.readouterr().out
    assert re.search(rf"ok +libtorch: +A model ran on {'cuda:0' if has_gpu() else 'cpu'}", printed)
    assert re.search(r"ok +VP9: .*vp9", printed)
    assert re.search(r"ok +Kernels on a GPU: +NVRTC \d+\.\d+ compiled one", printed)
    assert re.search(r"ok +Kernels on the CPU: +/.* compiled one", printed)
    assert bool(re.search(r"ok +NVDEC", printed)) == has_gpu()
    assert has_gpu() or re.search(r"lacks +(Driver|GPU).*(Install|Check)", printed)


def test_a_compiler_that_is_missing_or_fails_is_named(monkeypatch):
    monkeypatch.setenv("CUDAVISION_NVRTC", "none.so")
    monkeypatch.setenv("CXX", "no-g++")
    gpu, cpu = (" ".join(finding) for finding in check_compilers())
    assert re.match(r"lacks .* needs NVRTC, but none.so does not load. Install", gpu)
    assert re.match(r'lacks .* needs a C\+\+ compiler, but CXX is "no-g\+\+".* Install', cpu)
    monkeypatch.setenv("CXX", "c++ --no-such-option")
    _, cpu = (" ".join(finding) for finding in check_compilers())
    assert re.match(r"lacks .*c\+\+ failed.*--no-such-option", cpu)


def test_missing_plugins_get_their_remedy(tmp_path):
    nothing = dict.fromkeys(["GST_PLUGIN_PATH", "GST_PLUGIN_SYSTEM_PATH"], str(tmp_path))
    nothing |= {f"{name}_1_0": value for name, value in nothing.items()}
    ran = cudavision("doctor", env=WITHOUT_GPU | nothing | {"GST_REGISTRY": f"{tmp_path}/registry"})
    assert ran.returncode == 1
    assert re.search(r"FAILS The filters: +No cudagaussian.*\./run", ran.stdout)
    assert re.search(r"lacks Software decoders: +No avdec_h264.*Install gst-libav", ran.stdout)
    for codec in ["H.264", "VP9", "AV1"]:
        assert re.search(rf"lacks {codec}: +There is no decoder for it.*nstall", ran.stdout)


@pytest.mark.parametrize(("gpus", "difference"), [(["", "0"], "lacks"), (["0", ""], "still lists")])
def test_it_notices_a_registry_that_was_cached_with_other_gpus(gpus, difference, tmp_path):
    (tmp_path / "libgstnvcodec.so").symlink_to(BUILD / "tests/harness/nvcodec.stand-in")
    alone = dict.fromkeys(["GST_PLUGIN_PATH_1_0", "GST_PLUGIN_SYSTEM_PATH_1_0"], str(tmp_path))
    alone["GST_REGISTRY_1_0"] = str(tmp_path / "registry")
    script = "from cudavision.doctor import check_registry; print(*next(check_registry()))"
    first, second = (
        run(sys.executable, "-c", script, env=alone | {"CUDA_VISIBLE_DEVICES": it}) for it in gpus
    )
    assert first.stdout.startswith("ok Registry"), first.stdout + first.stderr
    assert re.match(rf"lacks Registry .* {difference} nvvp8dec, nvvp8dev.* Delete", second.stdout)


@pytest.mark.parametrize(
    ("line", "links"),
    [
        ("cudagaussian ! cudasobel ! fakesink", []),
        (
            "cudagaussian name=a ! video/x-raw ! videoflip ! cudasobel ! cudagray name=b "
            "! tee name=t ! queue ! jpegenc ! fakesink t. ! queue ! fakesink",
            ["a ! capsfilter1", "b ! t"],
        ),
        (
            "cudagray ! ( name=box cudasobel ! video/x-raw ! videoflip ! cudagray ) "
            f"! {CUDA_CAPS} ! fakesink",
            ["inside box"],
        ),
        (f"cudagray name=a ! {CUDA_CAPS} ! filesink name=b location=x", ["capsfilter1 ! b"]),
    ],
)
def test_it_names_each_link_where_frames_leave_the_gpu(line, links, tmp_path):
    stand_in = WITH_STAND_IN | {"GST_REGISTRY": str(tmp_path.parent / "stand-in-registry")}
    # The command would not take the stand-in for a usable GPU.
    script = "import sys, cudavision.crossings as c; c.report_crossings(sys.argv[1:], has_gpu=True)"
    line = f"gst-launch-1.0 -e {SOURCE} ! {line}"
    ran = run(sys.executable, "-c", script, line, env={} if has_gpu() else stand_in)
    expected = [f"Frames leave the GPU at: {link}" for link in links]
    assert ran.stdout.splitlines() == (expected or ["No frame leaves the GPU."]), ran.stderr


@pytest.mark.parametrize(
    "end",
    [
        '!filesink location = "{}/kept 0"',
        "! multifilesink",
        "! file://{}/00000000",
        "! tee name=t t. ! (filesink location=00000000 )",
        '! fpsdisplaysink video-sink="filesink location=00000000"',
        "! hlssink2 playlist-location=00000000",
    ],
)
def test_a_trial_replaces_no_file(end, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kept = [tmp_path / name for name in ["00000000", "kept 0"]]
    for path in kept:
        path.write_text("old")
    line = f"videotestsrc num-buffers=3 ! identity name=a!b {end.format(tmp_path)}"
    assert main(["doctor", line]) == main(["doctor", *shlex.split(line)]) == 0
    assert capsys.readouterr().out == "No link carries CUDA memory.\n" * 2
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(kept, "old")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("videotestsrc ! cudablur ! fakesink", 'erroneous pipeline: no element "cudablur"'),
        ("videotestsrc ! identity error-after=2 ! fakesink", "does not run: Failed after"),
        ("videotestsrc", "does not run: Internal data stream error"),
        ("appsrc ! fakesink", "No frame came"),
    ],
)
def test_a_line_that_does_not_run(line, cause, capsys, monkeypatch):
    monkeypatch.setattr("cudavision.crossings.PATIENCE", 1 if "appsrc" in line else 30)
    assert main(["doctor", line]) == 1
    assert cause in capsys.readouterr().err
