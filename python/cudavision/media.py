"""Reads photos, and looks at videos."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps, UnidentifiedImageError

from cudavision.errors import CudavisionError
from cudavision.launch import in_english

# H.264 players and NVENC stop at 4096.
LONGEST_PHOTO_SIDE = 3840
MOST_FRAME_SIDE = 16384


def open_photo(path: Path) -> Image.Image | None:
    """Upright, RGB, and on white if it is transparent. None if the file is not a photo."""
    try:
        with Image.open(path) as stored:
            # Pillow recognises MPEG video, but cannot read it.
            if stored.format == "MPEG":
                return None
            photo = ImageOps.exif_transpose(stored)
    except UnidentifiedImageError:
        return None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise CudavisionError(f"The photo {path} cannot be read: {error}") from error
    if photo.mode.startswith("I"):  # 16-bit grey, which convert() would clip
        photo = photo.point(lambda level: level / 257)
    if photo.has_transparency_data:
        white = Image.new("RGBA", photo.size, "white")
        photo = Image.alpha_composite(white, photo.convert("RGBA"))
    return photo.convert("RGB")


def read_photo(path: Path) -> Image.Image | None:
    """The same, of a size that H.264 takes."""
    if photo := open_photo(path):
        photo.thumbnail((LONGEST_PHOTO_SIDE, LONGEST_PHOTO_SIDE))
        return photo.crop((0, 0, max(photo.width // 2 * 2, 2), max(photo.height // 2 * 2, 2)))
    return None


def read_picture(path: Path) -> torch.Tensor:
    """The same, as [3,H,W] of uint8. Training, predict and verify all read with this."""
    photo = open_photo(path)
    if photo is None:
        raise CudavisionError(f"{path} is not a picture, or is of a kind that Pillow cannot read.")
    if max(photo.size) > MOST_FRAME_SIDE:
        raise CudavisionError(f"{path} is over {MOST_FRAME_SIDE} pixels long. Scale it down.")
    return torch.from_numpy(np.array(photo)).permute(2, 0, 1)


def pictures_in(folder: Path) -> list[Path]:
    """Also in its subfolders, without what file managers and archivers leave there."""
    suffixes = {*Image.registered_extensions(), ".heic", ".heif"} - {".pdf", ".h5", ".mpg", ".mpeg"}
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        above = {each.resolve() for each in (here, *here.parents)}
        folders[:] = [
            name for name in folders if is_visible(name) and (here / name).resolve() not in above
        ]
        found += [here / name for name in names if is_visible(name)]
    return sorted(path for path in found if path.suffix.lower() in suffixes)


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "@eaDir")


def video_seconds(path: Path) -> float | None:
    """None if the file does not tell its length."""
    report = subprocess.run(
        ["gst-discoverer-1.0", path.absolute().as_uri()],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=in_english(),
        check=False,
    ).stdout
    if not re.search(r"^\s*video( #\d+)?:", report, re.MULTILINE):
        raise CudavisionError(
            f"{path} is neither a photo nor a video that GStreamer can decode. It may be cut short "
            "or have no video track; gst-discoverer-1.0 tells more."
        )
    length = re.search(r"Duration: (\d+):(\d\d):([\d.]+)", report)
    if length is None or length[2] == "99":  # how GStreamer prints an unknown time
        return None
    return int(length[1]) * 3600 + int(length[2]) * 60 + float(length[3])
