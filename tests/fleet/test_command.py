"""`cudavision fleet` with a Ray of its own."""

import json
import os
import re
import shlex
import shutil
import signal
import socket
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
import yaml

from cudavision.cli import main
from cudavision.fleet.results import open_results
from support.fleets import Fleet, descendants, lines_in, needs_ray, workers_under
from support.machine import ROOT
from support.receivers import Webhook, clear_proxies
from support.rtsp import Server, free_port, needs_server, wait_until

pytestmark = [pytest.mark.torch, needs_ray]
START_SECONDS = 300


def outside_addresses_of(pids):
    """Of their sockets, at either end, all but 127.0.0.1 and ::1."""
    inodes = {
        link.readlink().name
        for pid in pids
        for link in Path(f"/proc/{pid}/fd").glob("*")
        if link.is_symlink()
    }
    found = set()
    for table in ["tcp", "tcp6", "udp", "udp6"]:
        for row in Path("/proc/net", table).read_text().splitlines()[1:]:
            _, here, there, *_, inode = row.split()[:10]
            if f"socket:[{inode}]" in inodes:
                found |= {end for end in (here, there) if not end.endswith(":0000")}
    assert found
    return {end for end in found if not re.match("(0+FFFF0+)?0100007F:|0+01000000:", end)}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)])
def test_bad_files_stop_nothing_and_a_rerun_does_only_those(device, archive, model, tmp_path):
    clips = list(archive)[:3]
    (tmp_path / "junk.mp4").write_text("junk")
    (tmp_path / "cut.mp4").write_bytes(clips[0].read_bytes()[:3000])
    rows = [("junk", "junk.mp4"), ("cut", "cut.mp4"), ("missing", "missing.mp4")]
    rows += [('"../say ""hi"" ! ü"', clips[0]), ("b", clips[1]), ("c", clips[2])]
    text = "".join(f"{name};{path}\r\n" for name, path in [("Name", "File"), *rows])
    (tmp_path / "list.csv").write_text(text, encoding="utf-16")
    (tmp_path / "labels.txt").write_text("rot\ngrün\nblau\n")
    arguments = ["list.csv", "--model", model, "--labels", "labels.txt", "--out", "out"]
    arguments += ["--device", device, "--workers", 1]
    with Fleet(tmp_path, *arguments) as fleet:
        assert fleet.wait() == 1
        assert re.search(r"Failed: junk: .*junk.mp4 cannot be read", fleet.printed)
        assert re.search(r"Failed: cut: .*cut.mp4", fleet.printed)
        assert re.search(r"Failed: missing: There is no file .*missing.mp4", fleet.printed)
        assert "3 of 6 sources failed" in fleet.printed
    results = {path: lines_in(path) for path in (tmp_path / "out").glob("*.jsonl")}
    assert {lines[0]["stream-id"]: len(lines) for lines in results.values()} == {
        '../say "hi" ! ü': 60,
        "b": 61,
        "c": 62,
    }
    labels = {(line["class-id"], line["label"]) for lines in results.values() for line in lines}
    assert labels <= {(0, "rot"), (1, "grün"), (2, "blau")}

    for name in ["junk", "cut", "missing"]:
        shutil.copy(clips[0], tmp_path / f"{name}.mp4")
    # The same as a chain, which is why it may go on.
    arguments[1:5] = ["--chain", f"cudaclassify model={model} labels=labels.txt"]
    with Fleet(tmp_path, *arguments) as fleet:
        assert fleet.wait() == 0
        assert "Files: 3 finished, 3 skipped as finished before, 0 failed" in fleet.printed
    assert all(lines_in(path) == lines for path, lines in results.items())
    assert len(lines_in(tmp_path / "out/missing.jsonl")) == 60


@needs_server
def test_a_camera_has_metrics_and_outlasts_its_worker(model, tmp_path, monkeypatch):
    clear_proxies(monkeypatch)
    port, results = free_port(), tmp_path / "out/Tür 门.jsonl"
    with Server(tmp_path).start() as server, Webhook() as hook:
        (tmp_path / "list").write_text(f"Tür 门,{server.uri}\ndown,{server.uri[:-3]}offline\n")
        options = ["--model", model, "--out", "out", "--metrics-port", port, "--device", "cpu"]
        options += ["--send", f"{hook.address}/s3cret/{{name}}"]
        with Fleet(tmp_path, "list", *options, "--workers", 1) as fleet:
            wait_until(lambda: lines_in(results), START_SECONDS)
            pids = [fleet.process.pid, *descendants(fleet.process.pid)]
            assert not outside_addresses_of(pids)
            # That one would ask cloud metadata addresses.
            assert not [
                pid for pid in pids if b"dashboard.py" in Path(f"/proc/{pid}/cmdline").read_bytes()
            ]

            def metrics():
                with build_opener(ProxyHandler({})).open(
                    f"http://127.0.0.1:{port}/metrics"
                ) as page:
                    text = page.read().decode()
                assert "s3cret" not in text
                pattern = r'^ray_cudavision_(\w+){.*stream="T%C3%BCr %E9%97%A8".*} (\S+)'
                found = re.findall(pattern, text, re.M)
                return {name: float(value) for name, value in found}

            wait_until(lambda: metrics().get("frames_total", 0) > 30, 120)
            assert metrics()["frames_total"] <= len(lines_in(results)) + 4
            assert 0 < metrics()["latency_seconds"] < 10

            (worker,) = workers_under(fleet.process.pid)
            assert os.getpriority(os.PRIO_PROCESS, worker) == os.getpriority(os.PRIO_PROCESS, 0)
            os.kill(worker, signal.SIGKILL)
            wait_until(lambda: "A worker was lost" in fleet.printed)
            before = len(lines_in(results))
            wait_until(lambda: len(lines_in(results)) > before, START_SECONDS)
            assert fleet.interrupt() == 1
            assert "Traceback" in fleet.rays_log.read_text()
            assert not re.search(r"Traceback|\(raylet|pid=", fleet.printed)
            assert (tmp_path / ".ray/auth_token").exists(), "Ray ran without its authentication"
            assert "Failed: down: It never gave a frame" in fleet.printed
            assert "Cameras: 1 gave results, 1 failed" in fleet.printed
    assert {post.path for post in hook.posts} == {"/s3cret/T%C3%BCr%20%E9%97%A8"}
    assert hook.lines[-1]["pts"] == lines_in(results)[-1]["pts"]
    kept = fleet.printed + fleet.rays_log.read_text() + (tmp_path / "out/.fleet.json").read_text()
    assert "s3cret" not in kept


def test_sigterm_leaves_no_part_of_a_file(archive, model, tmp_path):
    """None of its names is UTF-8."""
    name = os.fsdecode(b"caf\xe9")
    (folder := tmp_path / name).mkdir()
    shutil.copy(next(iter(archive)), folder / f"{name}.mp4")
    shutil.copy(model, folder / f"{name}.pt")
    (folder / f"{name}.txt").write_bytes(b"absent\xe9.mp4\ncaf\xe9.mp4\n")
    options = ["--model", f"{name}.pt", "--out", name, "--filters", "identity sleep-time=1000000"]
    with Fleet(tmp_path, folder / f"{name}.txt", *options, "--workers", 1, cwd=folder) as fleet:

        def lines():
            return [line for path in folder.glob("*/.unfinished*/*") for line in lines_in(path)]

        wait_until(lambda: lines() or fleet.process.poll(), START_SECONDS)
        assert lines()[0]["stream-id"] == f"{tmp_path}/caf\\xe9/caf\\xe9.mp4"
        fleet.process.terminate()
        assert fleet.wait() == 130
        assert "1 unfinished" in fleet.printed
        assert re.search(r"Failed: There is no file .*absent\\xe9.mp4", fleet.printed)
    assert {path.name for path in (folder / name).iterdir()} == {".fleet.json", ".fleet.lock"}


def test_a_bad_model_is_named_as_the_user_gave_it(archive, tmp_path):
    (tmp_path / "list").write_text(str(next(iter(archive))))
    (tmp_path / "weights.pt").write_text("version https://git-lfs")
    with Fleet(tmp_path, "list", "--model", "weights.pt", "--out", "out", "--workers", 1) as fleet:
        assert fleet.wait() == 1
        assert re.search(r'cudavision: .*"weights.pt" is a Git LFS pointer', fleet.printed)
    assert not list(tmp_path.glob("out/*.jsonl"))


class TestBeforeRayStarts:
    @pytest.fixture
    def fleet(self, tmp_path, monkeypatch, capsys):
        """Of one file, which is finished already."""
        monkeypatch.chdir(tmp_path)
        Path("list").write_text("done,a.mp4")
        Path("model.pt").write_text("model")
        Path("out").mkdir()
        Path("out/done.jsonl").touch()

        def call(*options):
            status = main(["fleet", "list", "--model", "model.pt", "--out", "out", *options])
            return status, "".join(capsys.readouterr())

        return call

    def test_the_first_version_of_the_record_opens(self, fleet):
        shutil.copy(ROOT / "tests/fixtures/fleet-v1.json", "out/.fleet.json")
        assert "another --top-k" in fleet()[1]
        assert "results of /archive/a.mp4, but" in fleet("--top-k", "3")[1]
        Path("list").write_text("done,/archive/a.mp4")
        assert fleet("--top-k", "3") == (
            0,
            "Files: 0 finished, 1 skipped as finished before, 0 failed\n",
        )

    def test_the_first_version_of_the_record_knows_no_settings(self, fleet):
        shutil.copy(ROOT / "tests/fixtures/fleet-v1.json", "out/.fleet.json")
        Path("list").write_text("name,uri,cam.model\ndone,/archive/a.mp4,x")
        assert "another --types" in fleet("--top-k", "3", "--types", "class")[1]
        assert "another --set" in fleet("--top-k", "3", "--set", "classify.interval=2")[1]
        assert fleet("--top-k", "3")[0] == fleet("--top-k", "3")[0] == 0
        assert "another --top-k" in fleet()[1]
        Path("list").write_text("name,uri,cudareport.emit\ndone,/archive/a.mp4,change")
        assert "another cudareport.emit" in fleet("--top-k", "3")[1]

    def test_a_name_that_now_stands_for_another_file_is_refused(self, fleet):
        assert fleet()[0] == 0
        Path("list").write_text("done,b.mp4")
        status, printed = fleet()
        assert status == 1
        assert re.search(r"results of .*a.mp4, but that name now stands for .*b.mp4", printed)

    def test_another_model_is_refused(self, fleet):
        assert fleet()[0] == 0
        Path("model.pt").write_text("newer")
        status, printed = fleet()
        assert status == 1
        assert "were made with another --model" in printed
        Path("out/.fleet.json").unlink()
        assert fleet()[0] == 0

    @pytest.mark.parametrize(
        "record", ["", "[]", json.dumps({"version": 3, "recipe": {}, "named-files": {}})]
    )
    def test_an_unknown_record_is_kept(self, fleet, record):
        Path("out/.fleet.json").write_text(record)
        assert "damaged, or from a newer" in fleet()[1]
        assert Path("out/.fleet.json").read_text() == record

    def test_a_second_fleet_is_refused_and_touches_nothing(self, fleet):
        with open_results(Path("out")) as results:
            assert "Another fleet writes to" in fleet()[1]
            assert results.scratch.is_dir()

    def test_a_busy_metrics_port_is_refused(self, fleet):
        with socket.create_server(("127.0.0.1", 0)) as other:
            port = str(other.getsockname()[1])
            status, printed = fleet("--metrics-port", port)
        assert status == 1
        assert f"--metrics-port {port} cannot be used (Address already in use)" in printed
        assert fleet("--metrics-port", port)[0] == 0

    def test_what_a_crash_left_is_removed(self, fleet):
        Path("out/.unfinished-1").mkdir()
        Path("out/.unfinished-1/a").touch()
        assert fleet()[0] == 0
        assert not list(Path("out").glob(".unfinished*"))

    @pytest.mark.parametrize(
        ("options", "cause"),
        [
            (["--model", "absent.pt"], "There is no file absent.pt"),
            (["--filters", "cudablur"], "no element cudablur"),
            (["--filters", "cudagaussian radius=3"], "no property radius"),
            (["--filters", "cudaremap calibration=absent.yaml"], "There is no file absent.yaml"),
            (["--chain", "cudatrack"], "--model does not go with --chain"),
            (["--out", "list"], "--out must be a folder"),
            (["--address", "127.0.0.1:1", "--metrics-port", "9"], "is for a local Ray"),
        ],
    )
    def test_bad_options(self, fleet, options, cause):
        status, printed = fleet(*options)
        assert status == 1
        assert cause in printed


def test_the_manifest_has_a_command_that_parses(capsys):
    manifest = yaml.safe_load((ROOT / "examples/kuberay.yaml").read_text())
    assert main(shlex.split(manifest["spec"]["entrypoint"])[1:]) == 1
    assert "There is no file /shared/detector.pt" in capsys.readouterr().err
