"""`.fleet.json`, which tells how the results in a folder were made.

It holds digests in place of values, and nothing of where lines are sent, so it has no secret.
"""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from cudavision.errors import CudavisionError
from cudavision.files import replacing
from cudavision.fleet.cells import FILE_PROPERTY, is_read
from cudavision.fleet.layout import CLASSIFIER_OPTIONS, Layout
from cudavision.fleet.plan import REPORT
from cudavision.fleet.results import Results
from cudavision.fleet.sources import Source

RECORD_NAME = ".fleet.json"
RECORD_VERSION = 2
# They change how frames arrive or lines leave, and not what the lines say.
WITHOUT_EFFECT = {"backend", "cuda-device-id", "tls-ca-file", "password-file", "timeout"}
WITHOUT_EFFECT |= {"queue-bytes", "post-lines", "drain-timeout", "batch-size", "batch-timeout"}
FILE_IN_A_LINE = re.compile(rf"\s({FILE_PROPERTY.pattern})\s*=")

type Digests = Mapping[str, object]  # by ELEMENT.PROPERTY


def digest_of_text(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def digest_of_file(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def first_change(earlier: Digests, now: Digests) -> str | None:
    return next((key for key in {**now, **earlier} if earlier.get(key) != now.get(key)), None)


class Fingerprints:
    """Of all that decides a source's results. A file counts by its content, and not its path."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.of_file = layout, cache(digest_of_file)
        self.names: dict[int, str] = {}
        counts: Counter[str] = Counter()
        for place, part in enumerate(layout.parts):
            kind = layout.kind_of(part)
            if place in layout.writers or not (kind == REPORT or "sink" in kind):
                counts[kind] += 1
                self.names[place] = kind if counts[kind] == 1 else f"{kind}#{counts[kind]}"
        shared = [
            (place, name, value)
            for place in self.names
            for name, value in layout.values_of(layout.parts[place]).items()
        ]
        self.shared = {"chain": digest_of_text(" ".join(self.names.values())), **self.of(shared)}

    def of(self, settings: Sequence[tuple[int, str, str]]) -> Digests:
        digests = {}
        for place, name, value in settings:
            if place in self.names and name not in WITHOUT_EFFECT:
                is_file = is_read(self.layout.parts[place].kind(), name) and os.path.isfile(value)  # noqa: PTH113
                digest = self.of_file(value)[:16] if is_file else digest_of_text(value)
                digests[f"{self.names[place]}.{name}"] = digest
        return digests

    def whole(self, source: Source) -> str:
        return digest_of_text(
            json.dumps({**self.shared, **self.of(source.settings)}, sort_keys=True)
        )

    def as_in_version_1(self) -> Digests:
        """That had only --model and its options, and knew nothing of the files in --filters."""
        recipe = self.layout.recipe
        names = ["filters", *CLASSIFIER_OPTIONS, "emit", "min_duration"]
        options = {name.replace("_", "-"): getattr(recipe, name) for name in names}
        files = {
            name: options[name] and self.of_file(options[name]) for name in ["model", "labels"]
        }
        return dict.fromkeys(recipe.given("chain", "types"), True) | options | files | self.of_set()

    def of_set(self) -> dict[str, bool]:
        names = {text.partition("=")[0].partition(".")[2] for text in self.layout.recipe.set}
        return {"set": True} if names - WITHOUT_EFFECT else {}

    def in_users_terms(self, key: str) -> str:
        element, _, name = key.partition(".")
        is_option = name.replace("-", "_") in CLASSIFIER_OPTIONS and element == "cudaclassify"
        if self.layout.recipe.model and (is_option or not name):
            return f"--{name or 'filters'}"
        return key


@dataclass
class Record:
    version: int = RECORD_VERSION
    recipe: Digests = field(default_factory=dict)  # what all files share
    named_files: dict[str, str] = field(default_factory=dict)  # these are by the results' names
    settings: dict[str, Digests] = field(default_factory=dict)
    cameras: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "Record":
        with suppress(ValueError, KeyError, TypeError):
            record = json.loads(path.read_bytes())
            if record["version"] in (1, RECORD_VERSION):
                recipe, named = dict(record["recipe"]), dict(record["named-files"])
                cameras, settings = (
                    dict(record.get("cameras", {})),
                    dict(record.get("settings", {})),
                )
                own: dict[str, Digests] = {name: dict(each) for name, each in settings.items()}
                return cls(record["version"], recipe, named, own, cameras)
        raise CudavisionError(f"{path} is damaged, or from a newer cudavision. Delete it to go on.")

    def write(self, path: Path) -> None:
        record = {name.replace("_", "-"): value for name, value in vars(self).items()}
        with replacing(path) as unfinished:
            unfinished.write_text(json.dumps(record) + "\n")

    def add_files(self, files: Sequence[Source], prints: Fingerprints, results: Results) -> None:
        """Refuses to take results of another chain, other settings or another file for these."""
        if self.version == 1:
            change = first_change(self.recipe, prints.as_in_version_1())
            change = change and f"--{change}"
        else:
            change = first_change(self.recipe, prints.shared) if self.recipe else None
            change = change and prints.in_users_terms(change)
        path = results.folder / RECORD_NAME
        remedy = f"Give another --out, or delete {path} to keep what is there and go on."
        if change:
            raise CudavisionError(
                f"The results in {results.folder} were made with another {change}. {remedy}"
            )
        is_new = not self.recipe
        self.version, self.recipe = RECORD_VERSION, prints.shared
        for file in files:
            name, own = file.file_name, prints.of(file.settings)
            address = self.named_files.get(name, file.address)
            if address != file.address and results.is_finished(file):
                raise CudavisionError(
                    f"{results.path_of(file)} has the results of {address}, but that name now "
                    f"stands for {file.address}. {remedy}"
                )
            change = first_change(self.settings.pop(name, {}), own)
            if change and not is_new and results.is_finished(file):
                raise CudavisionError(
                    f"{results.path_of(file)} was made with another {change} than line {file.line} "
                    "of the list gives. Delete it to have it made again, or give another --out."
                )
            if file.stream_id != file.address:
                self.named_files[name] = file.address
            if own:
                self.settings[name] = own

    def add_camera(self, camera: Source, prints: Fingerprints) -> bool:
        """Returns whether it had other settings before."""
        now = prints.whole(camera)
        before, self.cameras[camera.file_name] = self.cameras.get(camera.file_name, now), now
        return before != now


def keep_record(results: Results, layout: Layout, sources: Sequence[Source]) -> list[str]:
    """Returns warnings. A camera's results go on through changes, as each line has its time."""
    path, prints = results.folder / RECORD_NAME, Fingerprints(layout)
    is_in_use = path.exists() and any(results.folder.glob("*.jsonl"))
    record, warnings = Record.read(path) if is_in_use else Record(), []
    if files := [source for source in sources if not source.is_camera]:
        if record.version == 1 and FILE_IN_A_LINE.search(layout.recipe.filters):
            warnings.append(
                f"{path} is from an older cudavision, and does not tell whether a file that "
                "--filters names has changed. If one has, delete the results that it made."
            )
        record.add_files(files, prints, results)
    if changed := [each for each in sources if each.is_camera and record.add_camera(each, prints)]:
        others = f" and {len(changed) - 1} more" * (len(changed) > 1)
        warnings.append(
            f"The lines in {changed[0].file_name}{others} that are older than "
            f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} were made with another chain or settings."
        )
    record.write(path)
    return warnings
