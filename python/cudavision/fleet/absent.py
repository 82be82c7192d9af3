"""Stands in for the elements that only a cluster's workers may have.

GStreamer's own CUDA elements exist only where there is a GPU, which a head node need not have.
"""

import re
from typing import NamedTuple

from cudavision.chain import IN_DOUBLE_QUOTES
from cudavision.fleet.plan import Values
from cudavision.plugins import gstreamer

# All that stands between two links.
STAGE = rf"(?:{IN_DOUBLE_QUOTES}|\\.|[^!])+"
PROPERTY = rf"\s+([\w:-]+)\s*=\s*({IN_DOUBLE_QUOTES}|(?:\\.|\S)+)"
ELEMENT = re.compile(rf"\s*([a-z][\w-]*)((?:{PROPERTY})*)(?!\S)")


class Absent(NamedTuple):
    kind: str
    values: Values


def with_stand_ins(line: str) -> tuple[str, dict[str, Absent]]:
    """Also returns what each stands for, by its name. No element changes its place."""
    absent: dict[str, Absent] = {}

    def replaced(stage: re.Match[str]) -> str:
        found = ELEMENT.match(stage[0])
        if not found or gstreamer().has_element(found[1]):
            return stage[0]
        values = {name: value.strip('"') for name, value in re.findall(PROPERTY, found[2])}
        name = values.pop("name", f"absent-{len(absent)}")
        absent[name] = Absent(found[1], values)
        # Unlike identity, funnel links to other caps after it than before it.
        kind = "fakesink" if "sink" in found[1] else "funnel"
        return f' {kind} name="{name}"{stage[0][found.end() :]}'

    return re.sub(STAGE, replaced, line), absent
