"""Runs gst-launch-1.0 and reads cudaclassify's results from it."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from cudavision.errors import CudavisionError

# Each element of a pipeline is its name and then its properties, an argument each.
Pipeline = Sequence[Sequence[str]]

RESULT_MARK = "(element): cudaclassify, "
FIELD = re.compile(r'([\w-]+)=\(\w+\)("(?:\\.|[^"\\])*"|[^,;]*)')
COMPLAINT = re.compile(r"(ERROR|WARNING): (?:from element \S*?([^/:]+): )?(.*)")


@dataclass(frozen=True)
class Result:
    seconds: float
    class_id: int
    label: str
    confidence: float
    device: str


def path_property(name: str, path: Path) -> str:
    """Quoted, so that no character of the path is read as launch syntax."""
    escaped = str(path.absolute()).replace("\\", "\\\\").replace('"', '\\"')
    return f'{name}="{escaped}"'


def arguments_of(pipeline: Pipeline) -> list[str]:
    return [word for element in pipeline for word in ("!", *element)][1:]


def launch_line(pipeline: Pipeline) -> str:
    return "gst-launch-1.0 " + " ! ".join(shlex.join(element) for element in pipeline)


def require_tools() -> None:
    if not shutil.which("gst-inspect-1.0"):
        raise CudavisionError(
            "GStreamer's tools are not on the PATH. Install them (gstreamer1.0-tools on Ubuntu)."
        )


def inspect(*arguments: str) -> str:
    require_tools()
    command = ["gst-inspect-1.0", *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, errors="surrogateescape", env=in_english()
    ).stdout


def has_element(name: str) -> bool:
    require_tools()
    return subprocess.run(["gst-inspect-1.0", "--exists", name], check=False).returncode == 0


def in_english() -> dict[str, str]:
    """The environment for a GStreamer tool whose output is parsed."""
    return {**os.environ, "LC_ALL": "C.UTF-8", "LANGUAGE": "C"}


def unquote(value: str) -> str:
    """Undoes GstStructure's escapes: octal for bytes outside ASCII, a backslash before others."""
    if not value.startswith('"'):
        return value
    return re.sub(
        rb"\\([0-7]{3}|.)",
        lambda escape: bytes([int(escape[1], 8)]) if len(escape[1]) == 3 else escape[1],
        value[1:-1].encode(),
    ).decode(errors="replace")


def parse_result(line: str) -> Result:
    fields = {name: unquote(value) for name, value in FIELD.findall(line)}
    return Result(
        int(fields["pts"]) / 1e9,
        int(fields["class-id"]),
        fields["label"],
        float(fields["confidence"]),
        fields["device"],
    )


def run_pipeline(
    pipeline: Pipeline, on_result: Callable[[Result], None], on_warning: Callable[[str], None]
) -> None:
    require_tools()
    errors = []
    with subprocess.Popen(
        ["gst-launch-1.0", "--messages", "--no-position", *arguments_of(pipeline)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        env=in_english(),
    ) as process:
        try:
            for line in process.stdout or ():
                if line.startswith("Got message") and RESULT_MARK in line:
                    on_result(parse_result(line.partition(RESULT_MARK)[2]))
                elif complaint := COMPLAINT.match(line):
                    kind, element, text = complaint.groups()
                    text = f"{element}: {text}" if element else text
                    if kind == "ERROR" or text.startswith("erroneous pipeline"):
                        errors.append(text)
                    else:
                        on_warning(text)
        except BaseException:
            process.kill()
            raise
    if process.returncode != 0:
        raise CudavisionError(
            errors[0] if errors else f"gst-launch-1.0 ended with {process.returncode}."
        )
