"""Finds the files that a list names."""

import os
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path


class Lookup:
    """It uses os.path, as pathlib raises for a name that is too long or may not be searched."""

    def __init__(self, folders: list[Path]) -> None:
        self.folders = folders  # where a relative path may start
        self.file = lru_cache(16)(self.look_for_file)

    def look_for_file(self, cell: str) -> str | None:
        """For a path as people type it."""
        for folder in self.folders:
            for spelling in dict.fromkeys([cell, cell.replace("\\", "/")]):
                path = folder / os.path.expanduser(spelling)  # noqa: PTH111
                if os.path.isfile(path):  # noqa: PTH113
                    return str(path)
        return None

    def listed(self, lines: Iterable[str]) -> Iterator[Path | None]:
        """For each line, the file or folder of exactly that name, as `ls` and `find` write it."""
        section: list[Path] = []
        may_start_section = True
        for line in lines:
            path = existing(line, section or self.folders)
            # `ls` writes "FOLDER:" above each folder's names, if it lists several.
            if not path and may_start_section and line.endswith(":"):
                path = existing(line[:-1], self.folders)
                path = path if path and is_folder(path) else None
                section = [path] if path else []
            may_start_section = not line
            yield path


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112


def existing(name: str, folders: list[Path]) -> Path | None:
    """A file comes before a folder."""
    if not name or "://" in name:
        return None
    paths = dict.fromkeys(folder / name for folder in folders)
    return min(filter(os.path.lexists, paths), key=is_folder, default=None)
