"""Finds the examples in a folder of class folders."""

import hashlib
import os
import random
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cudavision.errors import CudavisionError
from cudavision.media import is_visible, pictures_in

TRAINING_NAMES = ("train", "training")
VALIDATION_NAMES = ("val", "valid", "validation")
HELD_OUT_SHARE = 0.2
LAYOUT = "Give a folder with a folder of pictures for each class, or with train/ and val/ of those."


class Example(NamedTuple):
    path: Path
    class_id: int


@dataclass(frozen=True)
class Examples:
    root: Path
    labels: list[str]
    training: list[Example]
    validation: list[Example]

    def digest(self) -> str:
        """Changes when a picture is added, removed, moved or of another size."""
        digest = hashlib.sha256()
        for path, _ in [*self.training, *self.validation]:
            size = path.stat().st_size if path.exists() else 0
            digest.update(os.fsencode(f"{path.relative_to(self.root)}\0{size}\0"))
        return digest.hexdigest()


def subfolders(folder: Path) -> dict[str, Path]:
    found = sorted(path for path in folder.iterdir() if path.is_dir() and is_visible(path.name))
    return {path.name: path for path in found}


def classes_in(folder: Path) -> dict[str, list[Path]]:
    classes = {}
    for name, path in subfolders(folder).items():
        if pictures := pictures_in(path):
            # A label is text, whatever bytes the folder's name has.
            classes[os.fsencode(name).decode(errors="backslashreplace")] = pictures
        else:
            print(f"Left out: {path} holds no file with a picture's ending.", file=sys.stderr)
    return classes


def holds_only_folders(folder: Path) -> bool:
    return bool(subfolders(folder)) and all(path.parent != folder for path in pictures_in(folder))


def find_examples(root: Path, seed: int) -> Examples:
    if not root.is_dir():
        raise CudavisionError(f"{root} is not a folder. {LAYOUT} Unpack an archive first.")
    parts = {name.lower(): path for name, path in subfolders(root).items()}
    # One that holds the pictures itself is a class, as among vehicles.
    split = [parts[name] for name in TRAINING_NAMES if name in parts]
    split = list(filter(holds_only_folders, split))
    if not split and len(parts) > 1 and all(map(holds_only_folders, parts.values())):
        inner = [subfolders(path).keys() for path in parts.values()]
        if all(names == inner[0] for names in inner):
            raise CudavisionError(
                f'Each folder in {root} has one named "{min(inner[0])}", so they look like parts '
                f"of a set, and not like classes. {LAYOUT}"
            )
    training = classes_in(split[0] if split else root)
    if len(training) < 2:
        raise CudavisionError(f"{root} has pictures of fewer than two classes. {LAYOUT}")
    given = [parts[name] for name in VALIDATION_NAMES if split and name in parts]
    validation = classes_in(given[0]) if given else hold_out(training, seed)
    if not validation:
        raise CudavisionError(f"{given[0]} has no class folders. Sort its pictures, or remove it.")
    if unknown := validation.keys() - training.keys():
        raise CudavisionError(f'{given[0]} has the class "{min(unknown)}", which train/ lacks.')
    labels = list(training)

    def numbered(classes: dict[str, list[Path]]) -> list[Example]:
        return [Example(path, labels.index(name)) for name in classes for path in classes[name]]

    return Examples(root, labels, numbered(training), numbered(validation))


def hold_out(classes: dict[str, list[Path]], seed: int) -> dict[str, list[Path]]:
    """Moves a share of each class to the result."""
    held = {}
    for name, paths in classes.items():
        count = max(round(HELD_OUT_SHARE * len(paths)), 1) if len(paths) > 1 else 0
        chosen = set(random.Random(f"{seed} {name}").sample(paths, count))
        held[name] = sorted(chosen)
        paths[:] = [path for path in paths if path not in chosen]
    return held
