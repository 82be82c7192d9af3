import re
import shlex

import pytest

from cudavision import crossings
from cudavision.cli import main
from cudavision.crossings import try_line
from support.commands import cudavision
from support.machine import WITH_STAND_IN, WITHOUT_GPU
from support.pipelines import CUDA_CAPS, has_gpu

SOURCE = "videotestsrc is-live=true ! video/x-raw,format=NV12"


@pytest.mark.torch
def test_a_whole_machine(capsys):
    assert main(["doctor"]) == 0
    printed = capsys.readouterr().out
    assert re.search(rf"ok +libtorch: +A model ran on {'cuda:0' if has_gpu() else 'cpu'}", printed)
    assert bool(re.search(r"ok +NVDEC", printed)) == has_gpu()
    assert has_gpu() or re.search(r"lacks +(Driver|GPU).*(Install|Check)", printed)


def test_missing_plugins_get_their_remedy(tmp_path):
    nothing = dict.fromkeys(["GST_PLUGIN_PATH", "GST_PLUGIN_SYSTEM_PATH"], str(tmp_path))
    nothing |= {f"{name}_1_0": value for name, value in nothing.items()}
    ran = cudavision("doctor", env=WITHOUT_GPU | nothing | {"GST_REGISTRY": f"{tmp_path}/registry"})
    assert ran.returncode == 1
    assert re.search(r"FAILS The filters: +No cudagaussian.*\./run", ran.stdout)
    assert re.search(r"lacks Software decoders: +No avdec_h264.*Install gst-libav", ran.stdout)


@pytest.mark.parametrize(
    ("line", "links"),
    [
        ("cudagaussian ! cudasobel ! fakesink", []),
        (
            "cudagaussian name=a ! video/x-raw ! videoflip ! cudasobel ! cudagray name=b "
            "! tee name=t ! queue ! x264enc tune=zerolatency ! fakesink t. ! queue ! fakesink",
            ["a ! capsfilter1", "b ! t"],
        ),
        (
            "cudagray ! ( name=box cudasobel ! video/x-raw ! videoflip ! cudagray ) "
            f"! {CUDA_CAPS} ! fakesink",
            ["inside box"],
        ),
    ],
)
@pytest.mark.parametrize("loses_notices", [False, True])
def test_it_names_each_link_where_frames_leave_the_gpu(
    line, links, loses_notices, monkeypatch, tmp_path
):
    if loses_notices:  # as gst-launch-1.0 -v does now and then; here all but the source's
        only_source = crossings.CAPS.pattern.replace("([^/]+)", "(videotestsrc0)")
        monkeypatch.setattr(crossings, "CAPS", re.compile(only_source, re.MULTILINE))
    if not has_gpu():
        monkeypatch.setenv("LD_PRELOAD", WITH_STAND_IN["LD_PRELOAD"])
        monkeypatch.setenv("GST_REGISTRY", str(tmp_path.parent / "stand-in-registry"))
    trial = try_line([f"gst-launch-1.0 -e {SOURCE} ! {line}"])
    assert any(map(trial.is_on_gpu, trial.caps))
    assert sorted(trial.crossings(has_gpu=True)) == links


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


def test_a_line_that_does_not_run(capsys):
    assert main(["doctor", "videotestsrc ! cudablur ! fakesink"]) == 1
    assert 'no element "cudablur"' in capsys.readouterr().err
