"""Runs `cudavision run` and `cudavision redact`, makes their inputs and reads their outputs."""

import contextlib
import io
import json
import re
import resource
import shlex
import subprocess
from pathlib import Path

import cv2
import numpy as np

from cudavision import messages
from cudavision.cli import main
from cudavision.pipeline import Pipeline
from support.commands import run
from support.detectors import YOLO
from support.machine import ROOT
from support.needs import need_decoder, need_element
from support.pipelines import has_gpu
from support.recordings import ffmpeg

WIDTH, HEIGHT = 256, 192
# For ffmpeg. At 1 s, the picture turns white and the sound begins.
FLASH = "-f lavfi -i 'color=0xc04020:s=160x120:d=1.6,drawbox=c=white:t=fill:enable=gte(t\\,1)'"
BEEP = "-f lavfi -i 'aevalsrc=gte(t\\,1)*0.8*sin(3000*t):d=1.6:s=48000'"
LATE_BEEP = "-itsoffset 0.7 -f lavfi -i 'aevalsrc=gte(t\\,0.3)*0.8*sin(3000*t):d=0.9:s=48000'"


def command(*arguments):
    """In this process, which is quicker."""
    words = list(map(str, arguments))
    messages.said.clear()
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        return subprocess.CompletedProcess(words, main(words), out.getvalue(), err.getvalue())


def succeed(*arguments):
    ran = command(*arguments)
    assert ran.returncode == 0, ran.stderr
    return ran


def error_of(*arguments):
    ran = command(*arguments)
    assert ran.returncode == 1, ran.stderr
    return ran.stderr.splitlines()[-1]


def documented(page, word):
    """The arguments of the one command on that page that has the word."""
    text = (ROOT / "docs" / page).read_text().replace("\\\n", "")
    [line] = [line for line in re.findall(r"^\./run cudavision (.*)", text, re.M) if word in line]
    return shlex.split(line)


@contextlib.contextmanager
def disk_that_holds(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def save_detector(path):
    """It finds what is red, green or blue."""
    YOLO.save(Path(path).parent, name=Path(path).name, corners=())


def write_clip(path, pictures, rate=10, muxer="mp4mux"):
    """H.264 with B-frames, of RGB pictures. It needs no ffmpeg."""
    need_element("x264enc")
    need_decoder("h264", "cuda" if has_gpu() else "cpu")
    raw = Path(path).with_suffix(".raw")
    np.uint8(pictures).tofile(raw)
    height, width, _ = pictures[0].shape
    line = (
        f"filesrc ! rawvideoparse format=rgb width={width} height={height} framerate={rate}/1 "
        "! videoconvert ! video/x-raw,format=I420,colorimetry=bt601 "
        f"! x264enc speed-preset=superfast pass=quant quantizer=12 ! {muxer} ! filesink"
    )
    paths = {"filesrc": {"location": raw}, "filesink": {"location": Path(path)}}
    with Pipeline(line, paths) as writing:
        assert writing.run()
    raw.unlink()


def passing_square(lefts):
    pictures = np.full((len(lefts), HEIGHT, WIDTH, 3), 60)
    for picture, left in zip(pictures, lefts, strict=True):
        picture[80:120, left : left + 40] = (230, 0, 0)
    return pictures


def noise(frames):
    return np.random.default_rng(0).integers(0, 256, (frames, 64, 96, 1)).repeat(3, axis=3)


def frames_of(path):
    """In RGB, by OpenCV."""
    video = cv2.VideoCapture(str(path))
    return np.int16([video.retrieve()[1][..., ::-1] for _ in iter(video.grab, False)])


def probe(path, *options):
    return json.loads(run("ffprobe", "-v", "error", "-of", "json", *options, path).stdout)


def streams_of(path):
    return probe(path, "-show_streams")["streams"]


def times_of(path):
    entries = ["-select_streams", "v:0", "-show_entries", "frame=best_effort_timestamp_time"]
    frames = probe(path, *entries)["frames"]
    return np.array([float(frame["best_effort_timestamp_time"]) for frame in frames])


def beeps_in(path):
    """When each sound track begins to sound, on the clock of times_of()."""
    log = ffmpeg(f"-copyts -i {path} -map 0:a -af silencedetect=d=0.1:n=0.05 -f null -", ".")
    return [float(time) for time in re.findall(r"silence_end: ([\d.]+)", log)]
