"""Only a file that starts with an IDR frame may take over another file's decoder."""

import pytest

import harness
from support.commands import gst_launch


@pytest.mark.parametrize("form", ["byte-stream", "avc"])
@pytest.mark.parametrize(("refresh", "expected"), [(False, [0, 8, 16]), (True, [0])])
def test_a_recovery_point_is_no_idr_frame(form, refresh, expected, tmp_path):
    made = gst_launch(
        "videotestsrc num-buffers=20 pattern=ball ! video/x-raw,format=I420 "
        f"! x264enc key-int-max=8 bframes=0 option-string=scenecut=0 intra-refresh={refresh} "
        f"! h264parse ! video/x-h264,stream-format={form},alignment=au "
        "! multifilesink location=%02d",
        cwd=tmp_path,
    )
    assert made.returncode == 0, made.stderr
    frames = [path.read_bytes() for path in sorted(tmp_path.glob("[0-9][0-9]"))]
    found = [harness.is_idr_frame(frame, form == "byte-stream") for frame in frames]
    assert len(found) == 20
    assert [index for index, is_idr in enumerate(found) if is_idr] == expected
    assert not any(harness.is_idr_frame(frames[0][:size], form != "avc") for size in range(6))
