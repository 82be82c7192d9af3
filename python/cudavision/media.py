"""Reads photos."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from cudavision.errors import CudavisionError

if TYPE_CHECKING:
    import torch

MOST_FRAME_SIDE = 16384
# Pillow's own limit is a third of such a frame, and it has no other for one call.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MOST_FRAME_SIDE**2)
# ImageOps.exif_transpose also writes the EXIF again, and fails on a tag that is mistyped.
TURN_FOR_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def in_8_bits(stored: Image.Image) -> Image.Image:
    """As L, RGB or RGBA. Pillow's own conversion would clip deeper samples."""
    if stored.mode in ("I", "F"):
        raise ValueError("it has 32 bits a sample, and so no known white. Save it with 8 or 16")
    if stored.mode.startswith("I;16"):
        return Image.fromarray((np.asarray(stored) / 257).round().astype(np.uint8))
    if stored.has_transparency_data:
        return stored.convert("RGBA")
    return stored.convert("L" if stored.mode == "L" else "RGB")


def open_photo(path: Path, most_side: float = math.inf) -> Image.Image | None:
    """Upright, RGB, and on white if it is transparent. None if the file is not a photo."""
    try:
        with Image.open(path) as stored:
            # Pillow recognises MPEG video, but cannot read it.
            if stored.format == "MPEG":
                return None
            if max(stored.size) > most_side:  # before it is decoded
                raise Image.DecompressionBombError
            photo = in_8_bits(stored)
            turn = TURN_FOR_ORIENTATION.get(stored.getexif().get(ExifTags.Base.Orientation, 1))
    except UnidentifiedImageError:
        return None
    except Image.DecompressionBombError as error:
        raise CudavisionError(
            f"{path} is over {MOST_FRAME_SIDE} pixels long. Scale it down."
        ) from error
    except Exception as error:  # Pillow's decoders raise errors of many kinds
        raise CudavisionError(f"The photo {path} cannot be read: {error}.") from error
    if photo.mode == "RGBA":
        photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo)
    photo = photo if turn is None else photo.transpose(turn)
    return photo if photo.mode == "RGB" else photo.convert("RGB")  # which would copy it


def read_photo(path: Path) -> Image.Image:
    """The same, but it must be a photo. Training, predict and verify all read with this."""
    photo = open_photo(path, MOST_FRAME_SIDE)
    if photo is None:
        raise CudavisionError(f"{path} is not a picture, or is of a kind that Pillow cannot read.")
    return photo


def read_picture(path: Path) -> "torch.Tensor":
    """The same, as [3,H,W] of uint8."""
    import torch  # which the demo does without

    return torch.from_numpy(np.array(read_photo(path))).permute(2, 0, 1)


def pictures_in(folder: Path) -> list[Path]:
    suffixes = {*Image.registered_extensions(), ".heic", ".heif"} - {".pdf", ".h5", ".mpg", ".mpeg"}
    return files_in(folder, suffixes)


def files_in(folder: Path, suffixes: set[str]) -> list[Path]:
    """Also in its subfolders, without what file managers and archivers leave there."""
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
