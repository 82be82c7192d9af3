"""Looks at the demo's input, which is a photo or a video."""

import re
import subprocess
from pathlib import Path

from PIL import Image, ImageOps, UnidentifiedImageError

from cudavision.errors import CudavisionError
from cudavision.launch import in_english

# H.264 players and NVENC stop at 4096.
LONGEST_PHOTO_SIDE = 3840


def read_photo(path: Path) -> Image.Image | None:
    """Upright, RGB and of even size, as H.264 needs. None if the file is not a photo."""
    try:
        with Image.open(path) as stored:
            # Pillow recognises MPEG video, but cannot read it.
            if stored.format == "MPEG":
                return None
            photo = ImageOps.exif_transpose(stored)
    except UnidentifiedImageError:
        return None
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise CudavisionError(f"The photo {path} cannot be read: {error}") from error
    if photo.mode.startswith("I"):  # 16-bit grey, which convert() would clip
        photo = photo.point(lambda level: level / 257)
    photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
    photo.thumbnail((LONGEST_PHOTO_SIDE, LONGEST_PHOTO_SIDE))
    even = (max(photo.width // 2 * 2, 2), max(photo.height // 2 * 2, 2))
    return photo.convert("RGB").crop((0, 0, *even))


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
