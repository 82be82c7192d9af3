"""Starts each element once with each source's settings, so that a bad one is refused at once."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cudavision import _readers
from cudavision.errors import CudavisionError
from cudavision.fleet.layout import Layout
from cudavision.fleet.plan import MODELS, SOURCE, Values, side_by_side, values_of
from cudavision.fleet.sources import Source
from cudavision.pipeline import PAUSED, PipelineError

if TYPE_CHECKING:
    from cudavision._pipeline import Element

# They may need the workers' GPUs.
UNTRIED = {"precision", "provider", "dump-inputs"}
FOR_LOADING = {"model", "head", "input-width", "input-height"}


@contextmanager
def started(kind: str, values: Values) -> Iterator[str | None]:
    """Gives the element's complaint, if it has one."""
    with side_by_side("appsrc", [(kind, values)], "cpu") as pipeline:
        problem = None
        try:
            pipeline.run(until=lambda: True, state=PAUSED)
        except PipelineError as error:
            problem = error.text
        yield problem


def is_ours(part: "Element") -> bool:
    """Another project's element may start a GPU, or empty a file."""
    known = part.properties()
    return part.kind().startswith("cuda") and ("backend" in known or "cuda-device-id" not in known)


class Trials:
    """It keeps the latest model loaded."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.model: Values = {}
        self.loads = False

    def problem_with(self, kind: str, values: Values) -> str | None:
        if kind in MODELS and (path := values.get("model")):
            if problem := _readers.problem_with_model(os.fsencode(path)):
                return f'The model "{path}" {problem}'
            model = {name: value for name, value in values.items() if name in FOR_LOADING}
            if model != self.model:
                self.stack.close()
                self.model, self.loads = model, not self.stack.enter_context(started(kind, model))
            if not self.loads:  # but it may on a GPU, so the workers will tell
                return None
        tried = {name: value for name, value in values.items() if name not in UNTRIED}
        with started(kind, tried) as problem:
            return problem


def check_elements(layout: Layout, sources: Sequence[Source], listing: Path) -> None:
    for place, part in enumerate(layout.parts):
        lines: dict[tuple[tuple[str, str], ...], int] = {}  # the first with each set of cells
        for source in sources:
            cells = tuple((name, value) for at, name, value in source.settings if at == place)
            lines.setdefault(cells, source.line)
        has_cells = any(lines)
        is_only_the_classifier = part.kind() in MODELS and layout.recipe.model and not has_cells
        if not is_ours(part) or part.name() == SOURCE or is_only_the_classifier:
            continue
        with ExitStack() as stack:
            trials = Trials(stack)
            for cells in sorted(lines, key=lambda cells: dict(cells).get("model", "")):
                if problem := trials.problem_with(part.kind(), values_of(part) | dict(cells)):
                    where = f"{listing}, line {lines[cells]}: " if has_cells else ""
                    raise CudavisionError(f"{where}{part.kind()}: {problem}")
