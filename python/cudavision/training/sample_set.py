"""A small set to train on, cut from photos that scikit-image ships."""

import random
import tempfile
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from PIL import Image

from cudavision.files import cache_folder

# All are CC0 or in the public domain. docs/training.md has the credits.
PHOTOS = {
    "brick": "brick.png",
    "galaxies": "hubble_deep_field.jpg",
    "grass": "grass.png",
    "gravel": "gravel.png",
    "rocket": "rocket.jpg",
    "tissue": "ihc.png",
}
SIDE = 64
# How many, and between which shares of a photo's height. No pixel is in both parts.
PARTS = {"train": (160, 0, 0.7), "val": (40, 0.7, 1)}


def sample_set() -> Path:
    folder = cache_folder() / "sample-set-1"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            unfinished = Path(scratch, "set")
            for label, name in PHOTOS.items():
                cut_photo(Path(str(files("skimage") / "data" / name)), unfinished, label)
            with suppress(OSError):  # another process was first
                unfinished.rename(folder)
    return folder


def cut_photo(path: Path, root: Path, label: str) -> None:
    chance = random.Random(label)
    with Image.open(path) as photo:
        for part, (count, begin, end) in PARTS.items():
            (root / part / label).mkdir(parents=True)
            for index in range(count):
                side = chance.randint(SIDE, 2 * SIDE - 8)
                left = chance.randint(0, photo.width - side)
                top = chance.randint(int(begin * photo.height), int(end * photo.height) - side)
                patch = photo.crop((left, top, left + side, top + side)).resize((SIDE, SIDE))
                patch.save(root / part / label / f"{index:03d}.png", compress_level=1)
