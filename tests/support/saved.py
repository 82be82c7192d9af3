"""Files of object lines, with which cudareplay stands in for a detector."""

import json

from support.pipelines import SECOND


def object_line(box, frame=0, **keys):
    """With the least that cudareplay needs, for a frame of a video at 30 frames a second."""
    corner_and_size = dict(zip(["x", "y", "width", "height"], box, strict=False))
    line = {"position": frame * SECOND // 30, "label": box.label, "box": corner_and_size}
    return line | {key.replace("_", "-"): value for key, value in keys.items()}


def cudareplay(path, *lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return f"cudareplay location={path}"


def lines_in(path):
    text = path.read_text()
    assert not text or text.endswith("\n")
    return [json.loads(line) for line in text.splitlines()]
