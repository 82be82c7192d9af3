"""Pairs each of a command's sources with its output, and goes through them."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from cudavision.containers import CONTAINERS, PHOTO_ENCODERS, check_ending
from cudavision.errors import CudavisionError
from cudavision.files import check_apart, check_writable
from cudavision.footage import PHOTO_ENDINGS, Source, SourceError, sources_in
from cudavision.messages import say


class Batch:
    """Making one checks that the outputs can be written, and that none is an input."""

    def __init__(
        self, given: Source, output: Path | None, reads: Iterable[Path], writes: Iterable[Path] = ()
    ) -> None:
        """`reads` and `writes` are the command's other files."""
        self.folder = given.uri if isinstance(given.uri, Path) and given.uri.is_dir() else None
        self.outputs: dict[Source, Path | None] = {given: output}
        if self.folder:
            if output and not output.is_dir() and (output.exists() or is_written_kind(output)):
                raise CudavisionError(f"{self.folder} is a folder, so the output must be one too.")
            self.outputs = {
                source: output and output / name_for(Path(source.uri).relative_to(self.folder))
                for source in sources_in(self.folder, output)
            }
        elif output:
            check_writable(output)
            check_ending(output)
        outputs = [*filter(None, self.outputs.values())]
        inputs = [source.uri for source in self.outputs if isinstance(source.uri, Path)]
        check_apart([*outputs, *writes], [*inputs, *reads])
        for path in [*outputs, *writes]:
            if path.exists() and not os.access(path, os.W_OK):
                raise CudavisionError(f"{path} is protected against writing.")
        if self.folder and output:
            check_writable(next(up for up in outputs[0].absolute().parents if up.exists()) / ".new")

    def do(self, job: Callable[[Source, Path | None], None]) -> None:
        """A folder's damaged file does not keep the others from being done."""
        failures = 0
        for source, output in self.outputs.items():
            if self.folder and output:
                output.parent.mkdir(parents=True, exist_ok=True)
            try:
                job(source, output)
            except SourceError as error:
                if not self.folder:
                    raise
                say(f"cudavision: {error}")
                failures += 1
        if failures:
            raise SourceError(f"{failures} of the {len(self.outputs)} files could not be done.")


def is_written_kind(path: Path) -> bool:
    return path.suffix.lower() in CONTAINERS | PHOTO_ENCODERS


def name_for(path: Path) -> Path:
    """An ending that cannot be written stays, so that a.avi and a.mp4 do not meet."""
    if is_written_kind(path):
        return path
    is_photo = path.suffix.lower() in PHOTO_ENDINGS.split()
    return path.with_name(path.name + (".png" if is_photo else ".mp4"))
