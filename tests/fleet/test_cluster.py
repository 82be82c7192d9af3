"""`cudavision fleet` on two real Ray nodes, of which one is lost and replaced."""

import sys

import pytest

from cudavision.fleet.cluster import without_dashboard_process
from support.commands import gst_launch
from support.fleets import Fleet, Node, lines_in, needs_ray, two_nodes
from support.rtsp import PASSWORD, Server, needs_server, wait_until

pytestmark = [pytest.mark.torch, needs_ray]
FILTERS = "cudagaussian backend=cpu sigma=1"
START_SECONDS = 300
# The command, but cameras move to a worker that has been up for a second. test_dispatch.py has the
# real wait, on a clock that jumps.
IMPATIENT = """
from cudavision.cli import main
from cudavision.fleet import spreading

assert spreading.CALM_SECONDS > 1
spreading.CALM_SECONDS = 1
raise SystemExit(main())
"""


@pytest.fixture(scope="module")
def in_one_process(archive, model, tmp_path_factory):
    report = tmp_path_factory.mktemp("reference") / "all.jsonl"
    launched = gst_launch(
        " ".join(
            f"cudaurisrc backend=cpu uri='{path}' ! {FILTERS} ! cudaclassify backend=cpu "
            f"model={model} top-k=3 ! cudareport location={report} ! fakesink"
            for path in archive
        )
    )
    assert launched.returncode == 0, launched.stderr
    return lines_in(report)


def by_stream(lines):
    streams = {}
    for line in lines:
        scores = {each["label"]: each["confidence"] for each in line["top-k"]}
        streams.setdefault(line["stream-id"], []).append((line["pts"], line["label"], scores))
    return streams


def assert_same_results(out, expected, archive):
    found = [by_stream(lines_in(path)) for path in out.glob("*.jsonl")]
    assert sorted(name for streams in found for name in streams) == sorted(map(str, archive))
    expected = by_stream(expected)
    for path, frames in archive.items():
        (ours,) = [streams[str(path)] for streams in found if str(path) in streams]
        assert len(ours) == frames
        assert ours == [
            (pts, label, pytest.approx(scores, abs=1e-6))
            for pts, label, scores in expected[str(path)]
        ]
    assert len({str(results[0][2]) for results in expected.values()}) == 40


def fleet_on(address, folder, listing, model, *options):
    (folder / "sources.txt").write_text("".join(f"{line}\n" for line in listing))
    common = ["--model", model, "--out", "out", "--address", address, "--top-k", 3]
    return Fleet(
        folder, "sources.txt", *common, *options, program=[sys.executable, "-c", IMPATIENT]
    )


@needs_server
def test_40_files_give_what_one_process_does_though_a_node_is_lost(
    archive, model, in_one_process, tmp_path
):
    out = tmp_path / "out"
    # The files last long enough for the kill to come midway, on any machine.
    slowly = f"identity sleep-time=15000 ! {FILTERS}"
    with Server(tmp_path, login=True).start() as server, two_nodes() as (address, head, other):
        listing = [*archive, f"east,{server.uri}", f"west,{server.uri}"]
        with fleet_on(address, tmp_path, listing, model, "--filters", slowly) as fleet:

            def cameras_on(node):
                return {path for path in node.writes() if path.parent == out}

            def is_midway():
                unfinished = [path for path in other.writes() if path.parent.parent == out]
                return len([*out.glob("clip*.jsonl")]) >= 10 and len(unfinished) >= 3

            wait_until(is_midway, START_SECONDS)
            (camera,) = cameras_on(other)
            wait_until(lambda: lines_in(camera))
            other.kill()
            finished = {path: len(lines_in(path)) for path in out.glob("clip*.jsonl")}
            before = len(lines_in(camera))
            assert len(finished) < 36
            assert all(
                frames == 60 + int(path.name.split("-")[1]) for path, frames in finished.items()
            )

            seconds = wait_until(lambda: len(lines_in(camera)) > before, 120)
            print(f"The camera's results resumed after {seconds:.1f} s")
            assert cameras_on(head) == {out / "east.jsonl", out / "west.jsonl"}
            wait_until(lambda: "40/40 files, 2/2 cameras, 1/2 workers" in fleet.printed, 300)

            with without_dashboard_process():
                new = Node(head.cluster)
            wait_until(lambda: cameras_on(new), START_SECONDS)
            (moved,) = cameras_on(new)
            before = len(lines_in(moved))
            wait_until(lambda: len(lines_in(moved)) > before, 120)
            assert cameras_on(head) == {out / "east.jsonl", out / "west.jsonl"} - {moved}
            assert fleet.interrupt() == 0
    assert "Workers: 2, on the CPU" in fleet.printed
    assert "Files: 40 finished" in fleet.printed
    assert "A worker was lost" in fleet.printed
    assert PASSWORD[:4] not in fleet.printed
    for name in ["east", "west"]:
        lines = lines_in(out / f"{name}.jsonl")
        assert {(line["stream-id"], line["label"]) for line in lines} == {(name, "red")}
        (out / f"{name}.jsonl").unlink()
    assert_same_results(out, in_one_process, archive)
    assert not list(out.glob(".unfinished*"))
