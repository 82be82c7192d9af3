import pytest

from cudavision.card import Card
from support import models
from support.commands import gst_launch


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "colors.pt"
    return models.save(models.MeanColor(), path, Card(labels=models.COLORS, **models.SMALL_INPUT))


@pytest.fixture(scope="session")
def archive(shared_folder):
    """40 clips, each with its own length and its own changing colours: path, and frames."""

    def clips_in(folder):
        return {folder / f"clip {index}.mp4": 60 + index for index in range(40)}

    def encode(folder):
        made = gst_launch(
            " ".join(
                f"videotestsrc num-buffers={frames} pattern=blink "
                f"background-color={0xFF000000 + frames * 0x1F573D % 0xFFFFFF} "
                f"foreground-color={0xFF000000 + frames * 0x3D1F57 % 0xFFFFFF} "
                "! video/x-raw,format=I420,width=160,height=128 "
                f"! x264enc threads=1 speed-preset=superfast ! mp4mux ! filesink location='{path}'"
                for path, frames in clips_in(folder).items()
            )
        )
        assert made.returncode == 0, made.stderr

    return clips_in(shared_folder("archive", encode))
