"""Finds the videos and photos of a folder."""

import os
from pathlib import Path

from cudavision.errors import CudavisionError

ENDINGS = ".mp4 .m4v .mov .mkv .webm .avi .ts .mts .m2ts .mpg .mpeg .flv .wmv .3gp .ogv .mxf .y4m"
ENDINGS += " .mjpg .mjpeg .h264 .h265 .gif .jpg .jpeg .png .webp .avif .tif .tiff .bmp .heic .heif"


def media_in(folder: Path, out: Path | None) -> list[Path]:
    """Also in its subfolders, but for `out`, where snapshots may lie."""
    from cudavision.media import is_visible  # here, so that workers do not load NumPy

    found = []
    for parent, folders, names in os.walk(folder):
        here = Path(parent)
        folders[:] = [
            name
            for name in folders
            if is_visible(name) and (here / name).resolve() != (out and out.resolve())
        ]
        found += [here / name for name in names if is_visible(name)]
    if not (found := [path for path in found if path.suffix.lower() in ENDINGS.split()]):
        raise CudavisionError(f"The folder {folder} has no videos or photos.")
    return sorted(found)
