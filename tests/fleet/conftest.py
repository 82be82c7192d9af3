import pytest

from cudavision.card import Card
from support import models
from support.commands import gst_launch


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "colors.pt"
    return models.save(models.MeanColor(), path, Card(labels=models.COLORS, **models.SMALL_INPUT))


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    """40 clips, each with its own length and its own changing colours: path, and frames."""
    folder = tmp_path_factory.mktemp("archive")
    clips = {folder / f"clip {index}.mp4": 60 + index for index in range(40)}
    made = gst_launch(
        " ".join(
            f"videotestsrc num-buffers={frames} pattern=pinwheel horizontal-speed={1 + frames % 7} "
            f"foreground-color={0xFF000000 + frames * 0x3D1F57 % 0xFFFFFF} "
            "! video/x-raw,format=I420,width=160,height=128 ! x264enc threads=1 "
            f"! mp4mux ! filesink location='{path}'"
            for path, frames in clips.items()
        )
    )
    assert made.returncode == 0, made.stderr
    return clips
