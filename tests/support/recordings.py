"""Makes files for cudaurisrc, and reads them with it."""

import contextlib
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from support import reference
from support.commands import run
from support.needs import need_element
from support.pipelines import Pipeline, app_sink


def source(path, backend="cpu", options=""):
    return f'cudaurisrc name=source backend={backend} uri="{path}" {options}'


def all_frames(elements):
    with Pipeline(f"{elements} ! {app_sink()} wait-on-eos=false") as pipeline:
        pipeline.finish()
        return [pipeline.pull() for _ in range(pipeline.raw.get("source", "stats")["frames"])]


def assert_plays_or_is_named(path, backend="cpu"):
    """For a damaged file, which must give frames or an error."""
    with Pipeline(f"{source(path, backend, 'timeout=0.5')} ! fakesink") as pipeline:
        pipeline.wait()
        pipeline.raw.stop()
        errors = pipeline.take("error")
        assert str(path) in errors[0] if errors else pipeline.raw.get("source", "stats")["frames"]


def gradient(size):
    """Smooth, so that JPEG keeps it, and unlike itself however it is turned."""
    y, x = np.meshgrid(*(np.linspace(0, 1, side) for side in size[::-1]), indexing="ij")
    return Image.fromarray((255 * np.dstack([x, y, (1 - x) * y * 0.5 + 0.2])).astype(np.uint8))


def assert_shows(frame, photo, route):
    assert (frame.memory, frame.width, frame.height) == (route.memory, *photo.size)
    errors = abs(255 * reference.to_rgb(frame) - np.asarray(photo))
    assert errors.mean() < 2


def error_of_file(path):
    with Pipeline(f"{source(path)} ! fakesink") as pipeline:
        return pipeline.error()


def ffmpeg(arguments, folder):
    """Gives what it prints. It skips the test where there is no ffmpeg."""
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not installed")
    ran = run("ffmpeg", "-nostdin", "-y", *shlex.split(arguments), cwd=folder)
    assert ran.returncode == 0, ran.stderr
    return ran.stderr


@contextlib.contextmanager
def served(path):
    """Gives the file's address on this machine."""
    need_element("souphttpsrc")
    # In a process of its own, as the harness holds the GIL while it waits.
    command = [sys.executable, "-um", "http.server", "--bind", "127.0.0.1", "0"]
    with subprocess.Popen(command, cwd=path.parent, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://[\d.:]+/", server.stdout.readline())[0] + path.name
        finally:
            server.kill()
