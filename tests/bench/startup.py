"""The time from the start of gst-launch-1.0 to its first result, beside that to its first frame."""

import shlex
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from bench.streams import encode_clip, save_resnet

RUNS = 3


def seconds_to_first_line(line):
    start = time.monotonic()
    command = ["gst-launch-1.0", "-q", *shlex.split(line)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline(), f"nothing came of {line}"
        seconds = time.monotonic() - start
        process.kill()
    return seconds


def measure():
    with tempfile.TemporaryDirectory() as name:
        clip, model = Path(name, "clip.h264"), Path(name, "resnet50.pt")
        encode_clip(clip)
        save_resnet(model)
        source, decoder = (
            f"cudaurisrc uri={clip}",
            f"filesrc location={clip} ! h264parse ! nvh264dec",
        )
        result = f"cudaclassify model={model} precision=fp16 ! cudareport ! fakesink"
        seconds_to_first_line(f"{source} ! {result}")  # fills the caches
        for title, line in {
            "frame, from nvh264dec alone": f"{decoder} ! fdsink",
            "result, from cudaurisrc": f"{source} ! {result}",
            "result, from nvh264dec": f"{decoder} ! {result}",
        }.items():
            seconds = statistics.median(seconds_to_first_line(line) for _ in range(RUNS))
            yield {"name": f"A new process's first {title}", "value": seconds, "unit": "s"}
