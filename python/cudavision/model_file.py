"""Tells what a model file holds, without torch and without running it."""

import json
import os
import zipfile
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cudavision import _readers
from cudavision.card import CARD_FILE_NAME, AnyCard, DetectorCard, read_card
from cudavision.errors import CudavisionError, failing_as


@dataclass(frozen=True, kw_only=True)
class ModelFile:
    path: Path
    form: Literal["torchscript", "package", "onnx"]
    card: AnyCard | None
    is_detector: bool
    device: str | None = None  # the only one that it runs on


def is_for_libtorch(path: Path) -> bool:
    """TorchScript files and packages are zip archives, and ONNX files are not."""
    try:
        if not path.is_file():  # a pipe could keep us waiting
            return False
        with path.open("rb") as file:
            return file.read(2) == b"PK"
    except OSError:  # which whoever loads it reports
        return False


def is_package(archive: zipfile.ZipFile) -> bool:
    return any("/aotinductor/" in name for name in archive.namelist())


def inspect_model(path: Path, head: str | None, threshold: float | None) -> ModelFile:
    """`head` and `threshold` are a command's options, which only a detector can have."""
    path.open("rb").close()
    if path.is_file() and (problem := _readers.problem_with_model(os.fsencode(path))):
        raise CudavisionError(f"{path} does not load as a model. It {problem}")
    file = inspect_archive(path, head) if is_for_libtorch(path) else inspect_onnx(path, head)
    if head:
        DetectorCard.for_head(head)  # an element would pass over a name that it does not know
    if not file.is_detector and (head or threshold is not None):
        remedy = "Leave out --threshold, or name a detector's family with --head."
        raise CudavisionError(
            f"{path} is a classifier. Leave out --head and --threshold, which are for detectors."
            if file.card
            else f"{path} has no card, and is taken for a classifier. {remedy}"
        )
    return file


def loading(path: Path) -> AbstractContextManager[None]:
    remedy = "Make one with `cudavision train` or `cudavision export`."
    return failing_as(f"{path} does not load as a model", remedy)


def card_in(path: Path, text: str | bytes | None) -> AnyCard | None:
    with failing_as(f"The card in {path} cannot be used"):
        return read_card(text) if text else None


def inspect_archive(path: Path, head: str | None) -> ModelFile:
    with loading(path), zipfile.ZipFile(path) as archive:

        def read(ending: str) -> list[bytes]:
            return [archive.read(name) for name in archive.namelist() if name.endswith(ending)]

        was_compiled = is_package(archive)
        metadata: dict[str, str] = {}
        for text in read("_metadata.json") if was_compiled else []:
            metadata |= json.loads(text)
        texts = read(f"/extra/{CARD_FILE_NAME}") or [metadata.get(CARD_FILE_NAME, "").encode()]
        # Where Ultralytics describes its models.
        detects = any(b'"task"' in t and b'"classify"' not in t for t in read("/extra/config.txt"))
    card = card_in(path, texts[0])
    return ModelFile(
        path=path,
        form="package" if was_compiled else "torchscript",
        card=card,
        is_detector=isinstance(card, DetectorCard) if card else detects or bool(head),
        device=metadata.get("AOTI_DEVICE_KEY"),
    )


def inspect_onnx(path: Path, head: str | None) -> ModelFile:
    from cudavision.onnx_session import OnnxSession  # which imports NumPy

    remedy = "If it is truncated or lacks its external data, download or export it again."
    with failing_as(f"{path} does not load as a model", remedy):
        session = OnnxSession(path)
    card = card_in(path, session.metadata.get(CARD_FILE_NAME))
    shapes = session.output_shapes
    # A classifier's scores lie along one axis after the batch's. Candidates need two, unless
    # their boxes are an output of their own.
    has_candidates = sum(side != 1 for side in shapes[0][1:]) > 1
    has_boxes = len(shapes) > 1 and any(shape[-1:] == [4] for shape in shapes)
    detects = has_candidates or has_boxes or bool(head)
    is_detector = isinstance(card, DetectorCard) if card else detects
    return ModelFile(path=path, form="onnx", card=card, is_detector=is_detector)
