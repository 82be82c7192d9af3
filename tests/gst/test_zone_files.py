"""The ways in which people write cudazones' zones and lines, and what is refused."""

import json

import pytest

from support.detectors import assert_says
from support.frames import Frame
from support.machine import ROOT
from support.pipelines import Pipeline

FRAME = Frame.poisoned("GRAY8", 64, 48)
FIXTURE = ROOT / "tests/fixtures/zones-v1.yaml"
SHELF = [(0.1, 0.1), (0.4, 0.1), (0.4, 0.5)]
DOOR = [(0.6, 0.5), (1, 0.5), (1, 1), (0.6, 1)]
GATE = [(0.75, 1), (0.75, 0)]
ALL = [("shelf", SHELF), ("front door", DOOR), ("gate", GATE)]
TRIANGLE = "0,0 1,0 1,1"


def zoning(**properties):
    pipeline = Pipeline.around("cudazones name=z")
    for name, value in properties.items():
        pipeline.raw.set("z", name, str(value))
    return pipeline


def shapes_on(frame):
    assert all(zone["closed"] == (len(zone["points"]) > 2) for zone in frame.zones)
    return [(zone["name"], zone["points"]) for zone in frame.zones]


def shapes_of(**properties):
    with zoning(**properties) as pipeline:
        shapes = shapes_on(pipeline.process(FRAME))
        assert not pipeline.take("warning")
    return shapes


def refusal_of(**properties):
    with zoning(**properties) as pipeline:
        return pipeline.error()


def saved(folder, text, encoding="utf-8"):
    (folder / "zones.txt").write_bytes(text.encode(encoding))
    return folder / "zones.txt"


def words(points):
    return " ".join(f"{x},{y}" for x, y in points)


@pytest.mark.parametrize(
    "zones",
    [
        f"shelf: {words(SHELF)}; front door: {words(DOOR)}",
        f" shelf :{SHELF} ;front door:{json.dumps(DOOR)};",
        f"shelf: {words(SHELF)}\r\nfront door:\r\n  {words(DOOR)}\r\n",
    ],
)
def test_properties(zones):
    assert shapes_of(zones=zones, lines=f"gate: {words(GATE)}") == ALL


@pytest.mark.parametrize("name", ["Tür 門", 'a "b" {0} %s <i>', "../x", "cam:1", "7", "bay 1,2"])
def test_a_name_is_any_text(name):
    with zoning(lines=f"{name}: {words(GATE)}") as pipeline:
        assert shapes_on(pipeline.process(FRAME)) == [(name, GATE)]
        assert pipeline.raw.get("z", "counts")["lines"][0]["name"] == name


def test_the_first_version_of_the_file():
    assert shapes_of(location=FIXTURE) == ALL


def listed(entry):
    return {"zones": [entry(*each) for each in ALL[:2]], "lines": [entry(*ALL[2])]}


FILES = {
    "maps": json.dumps({"zones": dict(ALL[:2]), "lines": dict(ALL[2:])}),
    "named": json.dumps(listed(lambda name, points: {"name": name, "points": points})),
    "single-maps": json.dumps(listed(lambda name, points: {name: {"polygon": points}})),
    "x-and-y": json.dumps(listed(lambda name, xy: {name: [{"x": x, "y": y} for x, y in xy]})),
    "texts": json.dumps(listed(lambda name, points: f"{name}: {words(points)}")),
    "as-properties": f'zones: "shelf: {words(SHELF)}; front door: {words(DOOR)}"\n'
    f'lines: "gate: {words(GATE)}"',
    "blocks": f"# The hall\nzones:\n  shelf: {SHELF}\n  front door:\n"
    "    coordinates: 0.6,0.5,1,0.5,1,1,0.6,1\nlines:\n  gate:\n  - - .75\n    - 1\n  - 0.75, 0\n",
}


@pytest.mark.parametrize("form", FILES)
def test_forms_of_the_file(form, tmp_path):
    assert shapes_of(location=saved(tmp_path, FILES[form])) == ALL


def test_a_file_from_windows_beside_a_property(tmp_path):
    file = saved(tmp_path, FIXTURE.read_text().replace("\n", "\r\n"), "utf-16")
    assert shapes_of(location=file, lines=f"more: {words(GATE)}") == [*ALL, ("more", GATE)]


def test_setting_the_location_again_reads_the_file_again(tmp_path):
    file = saved(tmp_path, "zones: []")
    with zoning(location=file) as pipeline:
        assert shapes_on(pipeline.process(FRAME)) == []
        pipeline.raw.set("z", "location", str(saved(tmp_path, FILES["maps"])))
        assert shapes_on(pipeline.process(FRAME)) == ALL


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({"zones": "a: 0,0 1,1"}, 'zone "a" has too few points'),
        ({"zones": "a:"}, 'zone "a" has too few points'),
        ({"lines": "a: 0.5,0.5"}, 'line "a" has too few points'),
        ({"lines": f"a: {TRIANGLE}"}, "too many points"),
        ({"zones": "a: 10,10 300,10 300,200"}, "pixel"),
        ({"zones": "a: 0,0 1,0 1"}, "lacks its y"),
        ({"zones": f"a: {TRIANGLE}; a: {TRIANGLE}"}, "repeated name"),
        ({"zones": f"a: {TRIANGLE}", "lines": "a: 0,0 1,1"}, "repeated name"),
        ({"zones": TRIANGLE}, "no name"),
        ({"zones": f"a: {TRIANGLE} b: {TRIANGLE}"}, "semicolon"),
        ({"zones": "a: 0,0 0.5,0.5 1,1"}, "no area"),
        ({"zones": "a: 0,0 1,0 0,1 1,1"}, "edges cross"),
        ({"lines": "a: 0.5,0.5 0.5,0.5"}, "no length"),
        ({"lines": "a: 0,1 1,1"}, "along its edge"),
        ({"lines": ";".join(f"{n}: 0,0 1,1" for n in range(257))}, "limit of 256"),
        ({"zones": "a: " + f"{TRIANGLE} " * 86}, "limit is 256"),
        ({"zones": f"{'a' * 201}: {TRIANGLE}"}, "200 bytes"),
        ({"location": "/no/zones.yaml"}, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_properties(properties, cause):
    assert_says(refusal_of(**properties), cause)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("version: 2\nzones: []", 'version "2"'),
        (f"shelf: {TRIANGLE}", 'neither "zones" nor "lines"'),
        ('{"zones": {"a": [[0, 0], [1, 0]', "not valid JSON"),
        (f'{{"zones": {{"a": "{TRIANGLE}", "a": "{TRIANGLE}"}}}}', "repeated name"),
        ("zones: [[[0, 0], [1, 0], [1, 1]]]", "no name"),
        ("zones: [{name: a, corners: [0, 0, 1, 0, 1, 1]}]", 'no "points"'),
        ("zones: {a: [[10, 10], [300, 10], [300, 200]]}", "pixel"),
        ("zones: {a: {left: 0, top: 0}}", '"left" where points belong'),
    ],
)
def test_bad_files(text, cause, tmp_path):
    assert_says(refusal_of(location=saved(tmp_path, text)), "zones.txt", cause)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"zones: {{a: {SHELF}}}\nline: {{b: {GATE}}}", '"line", which is ignored'),
        (f"zones: {{a: {{points: {SHELF}, dwell: 5}}}}", '"dwell", which is ignored'),
        (None, "no zones and no lines"),
    ],
)
def test_what_would_go_unnoticed_is_warned_of(text, cause, tmp_path):
    with zoning(location=saved(tmp_path, text) if text else "") as pipeline:
        pipeline.process(FRAME)
        [warning] = pipeline.take("warning")
    assert_says(warning, cause)
