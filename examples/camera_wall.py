"""Shows cameras or videos side by side, each with its objects and their tracks.

With cudacompositor the frames stay on the GPU, and only the finished wall comes to the host.
"""

import argparse
import math
import os
import subprocess

WIDTH, HEIGHT, RATE = 640, 360, 30  # of a tile
STALE_NANOSECONDS = 2 * 10**9  # a lost camera's tile goes black after this long


def setting(name: str, text: str) -> str:
    """One argument of gst-launch-1.0, whatever the text holds."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return f'{name}="{escaped}"'


def tile(uri: str, model: str) -> list[str]:
    """The source scales, so that labels are drawn at the size at which they are seen."""
    caps = f"video/x-raw(ANY),format=NV12,width={WIDTH},height={HEIGHT},pixel-aspect-ratio=1/1"
    return [
        *["cudaurisrc", setting("uri", uri), "!", caps],
        *["!", "cudadetect", setting("model", model), "!", "cudatrack", "!", "cudaoverlay"],
        *["!", "queue", "max-size-buffers=2"],
    ]


def mixer(tiles: int) -> list[str]:
    columns = math.ceil(math.sqrt(tiles))
    rows = math.ceil(tiles / columns)
    settings = "name=wall"
    for index in range(tiles):
        row, column = divmod(index, columns)
        settings += f" sink_{index}::xpos={column * WIDTH} sink_{index}::ypos={row * HEIGHT}"
        settings += f" sink_{index}::max-last-buffer-repeat={STALE_NANOSECONDS}"
    shape = f"format=NV12,width={columns * WIDTH},height={rows * HEIGHT},framerate={RATE}/1"
    if subprocess.call(["gst-inspect-1.0", "--exists", "cudacompositor"]) == 0:
        line = f"cudacompositor {settings} ! video/x-raw(memory:CUDAMemory),{shape} ! cudadownload"
    else:
        line = f"compositor background=black {settings} ! video/x-raw,{shape}"
    return line.split()


def sink(output: str | None) -> list[str]:
    if output is None:
        return ["videoconvert", "!", "autovideosink"]
    encoder = ["x264enc", "tune=zerolatency", "speed-preset=veryfast"]
    return [*encoder, "!", "matroskamux", "!", "filesink", setting("location", output)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("uris", nargs="+", metavar="URI", help="a camera or a video")
    parser.add_argument("--model", required=True, help="a detector, as cudadetect takes it")
    parser.add_argument("-o", "--output", help="a Matroska file to write, in place of a window")
    options = parser.parse_args()
    command = ["gst-launch-1.0", "-e", *mixer(len(options.uris)), "!", *sink(options.output)]
    for index, uri in enumerate(options.uris):
        command += [*tile(uri, options.model), "!", f"wall.sink_{index}"]
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
