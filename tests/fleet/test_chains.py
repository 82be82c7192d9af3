"""Any chain, with settings for each source, from the command to its lines, without Ray."""

import csv
import json
import re
import shlex
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import cv2
import numpy as np
import pytest

from cudavision.cli import main
from cudavision.errors import CudavisionError
from cudavision.fleet import absent, command
from cudavision.fleet.cells import Column
from cudavision.fleet.cluster import Staff
from cudavision.fleet.sources import Source
from cudavision.fleet.streams import Streams
from support.commands import gst_launch, run
from support.detectors import YOLO, mean_color, painted
from support.fleets import lines_in, streams_for
from support.machine import ROOT
from support.needs import need_element
from support.receivers import PASSWORD, Broker, Webhook, clear_proxies
from support.rtsp import wait_until
from support.stand_in_cameras import WebServer, live_mjpeg

pytestmark = [
    pytest.mark.torch,
    pytest.mark.skipif(not all(map(find_spec, ["bs4", "ray"])), reason="Ray is not installed"),
]
COUNT = "cudadetect model=model.onnx ! cudatrack ! cudazones"
RIGHTWARD, LEFTWARD = "0.5,1 0.5,0", "0.5,0 0.5,1"
FRAMES = 24


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """A red box crosses the middle of the clip, from the left."""
    folder = tmp_path_factory.mktemp("inputs")
    YOLO.save(folder, corners=())
    mean_color().save(folder / "colors.onnx")
    with (folder / "walk.y4m").open("wb") as clip:
        clip.write(b"YUV4MPEG2 W160 H96 F10:1 Ip A1:1 C420jpeg\n")
        for frame in range(FRAMES):
            picture = painted(160, 96, [(20 + 4 * frame, 30, 24, 30)]).planes[0]
            clip.write(b"FRAME\n" + cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420).tobytes())
    return folder


@pytest.fixture
def fleet(inputs, tmp_path, monkeypatch, capsys):
    """Runs the command, with one worker's pipelines in this process."""
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    clear_proxies(monkeypatch)

    @contextmanager
    def connected(*_):
        call.has_started = True
        yield SimpleNamespace(put=lambda job: job)

    def dispatcher(_ray, _workers, job, _limits, progress):
        async def run(sources):
            with closing(Streams(job.plan, "cpu")) as streams:
                for source in sources:
                    try:
                        run_one(streams, job.results, source)
                        progress.finished += 1
                    except CudavisionError as error:
                        progress.fail(source, str(error))

        return SimpleNamespace(run=run)

    def run_one(streams, results, source):
        if not results:
            return streams.run(source, None)
        with results.writing(source) as location:
            return streams.run(source, location)

    monkeypatch.setattr(command, "connected", connected)
    monkeypatch.setattr(command, "staff_of", lambda *_: Staff(1, "cpu", 1))
    monkeypatch.setattr(Staff, "hire", lambda *_: [])
    monkeypatch.setattr(command, "Dispatcher", dispatcher)

    def call(*options, chain=COUNT, sources="list.csv", out="out"):
        call.has_started = False
        words = ["fleet", sources, *(["--chain", chain] if chain else [])]
        words += [*(["--out", out] if out else []), *options]
        return main(words), "".join(capsys.readouterr())

    return call


def save(*rows, delimiter=",", encoding="utf-8", path="list.csv"):
    with Path(path).open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


def save_gate():
    save(["name", "uri", "cudazones.lines"], ["a", "walk.y4m", f"gate: {RIGHTWARD}"])


def crossings(lines):
    events = [line for line in lines if line["type"] == "event"]
    return [(line["stream-id"], line["zone"], line["direction"]) for line in events]


def all_lines():
    return [line for path in sorted(Path("out").glob("*.jsonl")) for line in lines_in(path)]


def test_each_source_has_its_own_settings_and_the_lines_of_its_launch_line(fleet):
    odd = 'it\'s "a" gate ! fakesink name=x \\'
    Path("site").mkdir()
    mask = np.zeros((96, 160), np.uint8)
    mask[:, :70] = 255
    cv2.imwrite("site/left ! half.png", mask)
    cv2.imwrite("all.png", mask | 255)
    save(
        ["Camera", "cudamask.location", "File", "Floor", "CudaZones.Lines", "cudatrack.max_age"],
        ["a", "", "../walk.y4m", "1", f"{odd}: {RIGHTWARD}", "0,5"],
        ["b", "", "../walk.y4m", "2", f"in: {LEFTWARD}; never: 0.95,0 0.95,1", ""],
        ["c", "", "../walk.y4m"],
        ["d", "left ! half.png", "../walk.y4m"],
        delimiter=";",
        encoding="utf-16",
        path="site/list.csv",
    )
    chain = f'cudamask location=all.png ! {COUNT} lines="usual: {RIGHTWARD}"'
    status, printed = fleet(chain=chain, sources="site/list.csv")
    assert status == 0, printed
    assert "these columns set nothing: Floor" in printed
    assert crossings(all_lines()) == [
        ("a", odd, "forward"),
        ("b", "in", "backward"),
        ("c", "usual", "forward"),
    ]
    assert lines_in(Path("out/d.jsonl"))
    named = chain.replace("cudadetect", "cudadetect stream-id=c").replace('"', "'")
    launched = gst_launch(f"cudaurisrc uri=walk.y4m ! {named} ! cudareport location=c ! fakesink")
    assert launched.returncode == 0, launched.stderr
    ours, theirs = (
        [line | {"time": ""} for line in lines_in(Path(path))] for path in ["out/c.jsonl", "c"]
    )
    assert ours == theirs


@pytest.mark.parametrize(
    ("name", "cell", "value"),
    [
        ("interval", "010", "10"),
        ("interval", "3.0", "3"),
        ("threshold", "0,125", "0.125"),
        ("classes", "007,Cat", "007,Cat"),
    ],
)
def test_a_spreadsheets_numbers_are_read_and_its_texts_are_kept(name, cell, value):
    assert Column("cudadetect", name, (0,)).value(cell) == value


@pytest.mark.parametrize("as_row", [False, True])
def test_a_folder_stands_for_its_videos(fleet, as_row):
    for path in ["clips/a.y4m", "clips/day 2/a.Y4M", "clips/._a.y4m", "clips/out/a.y4m"]:
        Path(path).parent.mkdir(exist_ok=True)
        shutil.copy("walk.y4m", path)
    Path("clips/notes.txt").touch()
    Path("quiet").mkdir()
    if not as_row:
        Path("clips/latest").symlink_to("day 2")
    rows = [["door", "clips", f"gate: {RIGHTWARD}"], ["yard", "quiet"]]
    save(["name", "uri", "cudazones.lines"], *rows)
    options = ["--set", f"cudazones.lines=gate: {LEFTWARD}", "--types", "event"]
    status, printed = fleet(*options, sources="list.csv" if as_row else "clips", out="clips/out")
    assert status == 0, printed
    lines = [line for path in Path("clips/out").glob("*.jsonl") for line in lines_in(path)]
    start, direction = ("door", "forward") if as_row else (Path.cwd() / "clips", "backward")
    assert sorted(crossings(lines)) == [
        (f"{start}/{name}", "gate", direction) for name in ["a.y4m", "day 2/a.Y4M"]
    ]
    assert len(lines) == 2
    assert "Files: 2 finished" in printed
    assert bool(re.search("line 3: The folder .*quiet has no videos", printed)) == as_row


def test_workers_do_not_load_numpy():
    program = "import sys, cudavision.fleet.worker; print('numpy' in sys.modules)"
    assert run(sys.executable, "-c", program).stdout == "False\n"


@pytest.mark.parametrize(
    ("heading", "cell", "cause"),
    [
        ("cudazones.line", "", "line 1: .* no property of cudazones. Did you mean lines?"),
        ("zones.lines", "", "line 1: .* that the chain lacks. Did you mean cudazones?"),
        ("cudamask.location", "", "line 1: .* that the chain lacks"),
        ("zones", "", 'line 1: .* would set nothing. Head it "cudazones.zones"'),
        ("cudazones_dwell", "", 'line 1: .* Head it "cudazones.dwell"'),
        ("cudaurisrc.uri", "", "line 1: .* the fleet sets it"),
        ("cudareport.location", "", "line 1: .* the address of --send"),
        ("cudazones.zones", "shelf: 0.1,0.1", "line 3: cudazones: .*shelf"),
        ("cudazones.location", "absent.yaml", "line 3: There is no file absent.yaml"),
        ("cudazones.location", "walk.y4m", "line 3: cudazones: .*walk.y4m"),
        ("cudazones.anchor", "centre", "line 3: .* Did you mean center?"),
        ("cudazones.dwell", "1,000", "line 3: .* cannot be 1,000"),
        ("cudazones.dwell", "5 ! fakesink", "line 3: .* cannot be 5 ! fakesink"),
        ("cudazones.dwell", '5" margin="1', "line 3: .* cannot be 5"),
        ("cudadetect.threshold", "50", "line 3: 50 is out of range"),
        ("cudadetect.classes", "unicorn", "line 3: cudadetect: .*unicorn"),
        ("cudadetect.tiles", "many", "line 3: cudadetect: .*many"),
        ("cudadetect.model", "list.csv", "line 3: cudadetect: .*list.csv"),
    ],
)
def test_a_bad_column_or_cell_is_refused_before_ray_starts(fleet, heading, cell, cause):
    save(["name", "uri", heading], ["a", "walk.y4m", ""], ["b", "walk.y4m", cell])
    status, printed = fleet(chain=f'{COUNT} lines="gate: {RIGHTWARD}"')
    assert (status, fleet.has_started) == (1, False)
    assert re.search(f"list.csv, {cause}", printed), printed
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("chain", "options", "cause"),
    [
        ("cudatrak", [], "Did you mean cudatrack?"),
        ("cudatrack ! fakesink", [], "cannot end with fakesink"),
        ("cudadetect ! cudazones", [], "No model is set"),
        (COUNT.replace("model.onnx", "absent.onnx"), [], "There is no file absent.onnx"),
        ("cudazones ! cudazones", [], "more than one cudazones"),
        (COUNT, ["--set", "dwell=5"], "--set takes ELEMENT.PROPERTY=VALUE"),
        (COUNT, ["--types", "events"], "must list some of"),
        (COUNT, ["--top-k", "3"], "--top-k does not go with --chain"),
        (COUNT, ["--send", "ann:s3cret@127.0.0.1/a"], "--send must start with"),
        (COUNT, ["--send", "mqtt://ann:s3cret@127.0.0.1"], "cudareport: "),
        (COUNT, ["--out", "mqtt://ann:s3cret@127.0.0.1/a"], "as --send"),
        (f"{COUNT} ! mqtt://ann:s3cret@127.0.0.1/a", [], "chain"),
    ],
)
def test_a_bad_chain_or_option_is_refused_before_ray_starts(fleet, chain, options, cause):
    save_gate()
    status, printed = fleet(*options, chain=chain)
    assert (status, fleet.has_started) == (1, False)
    assert cause in printed
    assert "s3cret" not in printed


class TestOnAClustersHead:
    """The fixture connects to nothing, whatever the address."""

    ON_CLUSTER = ("--address", "127.0.0.1:1")
    SHRINK = "videoscale add-borders=false ! video/x-raw,width=80,height=48"

    @pytest.fixture
    def head_lacks(self, monkeypatch):
        def lack(*kinds):
            registry = SimpleNamespace(has_element=lambda kind: kind not in kinds)
            monkeypatch.setattr(absent, "gstreamer", lambda: registry)

        return lack

    def test_an_element_that_only_workers_have_runs_there(self, fleet, head_lacks):
        save_gate()
        head_lacks("videoscale", "videoflip", "filesink")
        copy = "tee name=t ! queue ! filesink location='a ! b' t. ! queue"
        chain = f"video/x-raw,width=160 ! {self.SHRINK} ! {copy} ! videoflip method=2 ! {COUNT}"
        status, printed = fleet(*self.ON_CLUSTER, chain=chain)
        assert status == 0, printed
        assert "This machine has no filesink, videoflip, videoscale" in printed
        assert crossings(all_lines()) == [("a", "gate", "backward")]
        assert Path("a ! b").stat().st_size == FRAMES * 80 * 48 * 3 // 2
        other = chain.replace("method=2", "method=4")
        assert "made with another videoflip.method" in fleet(*self.ON_CLUSTER, chain=other)[1]

    def test_a_rerun_goes_on_where_the_element_is(self, fleet, head_lacks):
        save_gate()
        head_lacks("videoscale")
        assert fleet(*self.ON_CLUSTER, chain=f"{self.SHRINK} ! {COUNT}")[0] == 0
        head_lacks()
        assert "1 skipped" in fleet(chain=f"{self.SHRINK} ! {COUNT}")[1]

    def test_gstreamers_cuda_elements_pass_in_filters(self, fleet, monkeypatch):
        def refuse(self, plan, _backend):
            raise CudavisionError(f"The workers got {plan.line}")

        monkeypatch.setattr(Streams, "__init__", refuse)
        save(["walk.y4m"])
        filters = (
            "cudadownload ! video/x-raw ! cudaupload ! cudaconvertscale add-borders=false "
            "! video/x-raw(memory:CUDAMemory),format=NV12,width=80 ! cudagray"
        )
        options = [*self.ON_CLUSTER, "--model", "colors.onnx", "--filters", filters]
        assert re.search(f"workers got .*{re.escape(filters)}", fleet(*options, chain=None)[1])

    @pytest.mark.parametrize(
        ("chain", "cause", "is_for_workers"),
        [
            ("cudatrak", "There is no element cudatrak. Did you mean cudatrack?", True),
            ("videoscale border=1", "videoscale has no property border", True),
            ("videoscale ! cudatrack max-ag=1", "Did you mean max-age?", False),
            ("videoscale ! cudazones lines=a", "cudazones: ", False),
        ],
    )
    def test_a_mistake_is_still_named(self, fleet, head_lacks, chain, cause, is_for_workers):
        save(["walk.y4m"])
        head_lacks("cudatrak", "videoscale")
        status, printed = fleet(*self.ON_CLUSTER, chain=chain)
        assert (status, fleet.has_started) == (1, is_for_workers)
        assert cause in printed

    def test_a_cell_that_cannot_be_checked_is_refused(self, fleet, head_lacks):
        save(["uri", "videoflip.method"], ["walk.y4m", "2"])
        head_lacks("videoflip")
        assert "this machine lacks" in fleet(*self.ON_CLUSTER, chain="videoflip")[1]


class TestWithAModelAndNoChain:
    MODEL = (
        "--model",
        "colors.onnx",
        "--set",
        "classify.mean=0,0,0",
        "--set",
        "classify.std=1,1,1",
    )

    def test_an_inventorys_columns_change_nothing(self, fleet):
        headings = ["cuda.id", "uri", "classify.interval", "queue.length", "CUDA.version"]
        headings += ["threshold", "cudazones.lines", "cudaclassify.note", "cudaclassify.top-k"]
        save(headings, ["a", "walk.y4m", "5", "x", "12.4", "1", "x", "x", "2"])
        status, printed = fleet(*self.MODEL, "--filters", "queue", chain=None)
        assert status == 0, printed
        assert re.findall('Warning: .*?"(.*?)".* It is ignored', printed) == headings[-3:-1]
        lines = lines_in(Path("out/a.jsonl"))
        assert [(line["carried"], len(line["top-k"])) for line in lines] == [(False, 2)] * FRAMES

    def test_a_report_in_the_filters_does_not_take_the_place_of_the_results(self, fleet):
        save(["walk.y4m"])
        assert fleet(*self.MODEL, "--filters", "cudareport", chain=None)[0] == 0
        assert len(all_lines()) == FRAMES


def test_the_manuals_first_command_counts_in_a_folder(fleet):
    page = (ROOT / "docs/fleet.md").read_text().replace("\\\n", "")
    words = shlex.split(re.search(r"^\./run cudavision (fleet .*)", page, re.MULTILINE)[1])
    Path("archive").mkdir()
    shutil.move("walk.y4m", "archive")
    shutil.move("model.onnx", "detector.onnx")
    assert main(words) == 0
    (results,) = Path("results").glob("*.jsonl")
    assert [each[1:] for each in crossings(lines_in(results))] == [("gate", "forward")]


def test_one_of_two_elements_is_chosen_by_its_name(fleet):
    save(["uri", "door.lines"], ["walk.y4m", f"door: {LEFTWARD}"])
    assert fleet(chain=f'{COUNT} lines="gate: {RIGHTWARD}" ! cudazones name=door')[0] == 0
    assert [each[1:] for each in crossings(all_lines())] == [
        ("gate", "forward"),
        ("door", "backward"),
    ]


class TestARerun:
    @pytest.fixture(autouse=True)
    def finished(self, fleet):
        Path("a.yaml").write_bytes((ROOT / "tests/fixtures/zones-v1.yaml").read_bytes())
        shutil.copy("a.yaml", "b.yaml")
        self.rows = [["name", "uri", "cudazones.location"], ["a", "walk.y4m", "a.yaml"]]
        save(*self.rows)
        assert fleet()[0] == 0

    def test_goes_on_if_the_results_would_be_the_same(self, fleet):
        shutil.move("model.onnx", "moved.onnx")
        save(self.rows[0], ["a", "walk.y4m", "b.yaml"], ["b", "walk.y4m", "a.yaml"])
        status, printed = fleet(
            chain="cudadetect threshold=.5 model=moved.onnx !cudatrack!cudazones"
        )
        assert status == 0
        assert "1 finished, 1 skipped" in printed

    def test_is_refused_with_another_chain(self, fleet):
        assert "made with another chain" in fleet(chain=f"cudagray ! {COUNT}")[1]
        assert "made with another cudazones.dwell" in fleet(chain=f"{COUNT} dwell=2")[1]
        assert "made with another cudareport.types" in fleet("--types", "event")[1]
        YOLO.save(Path(), corners=(), batch=1)
        assert "made with another cudadetect.model" in fleet()[1]

    def test_is_refused_with_another_cell_until_its_results_are_deleted(self, fleet):
        with Path("a.yaml").open("a") as file:
            file.write("# edited\n")
        status, printed = fleet()
        assert status == 1
        assert "a.jsonl was made with another cudazones.location than line 2" in printed
        save_gate()
        assert "a.jsonl was made with another cudazones.lines" in fleet()[1]
        Path("out/a.jsonl").rename("out/kept.jsonl")
        assert "1 finished" in fleet()[1]
        assert "1 skipped" in fleet()[1]


def test_a_camera_goes_on_with_other_settings_and_a_warning(fleet, monkeypatch):
    monkeypatch.setattr(Streams, "run", lambda _, __, location: location.touch())
    printed = []
    for line in [RIGHTWARD, RIGHTWARD, LEFTWARD, LEFTWARD]:
        save(["name", "uri", "cudazones.lines"], ["a", "rtsp://127.0.0.1:1/a", f"gate: {line}"])
        printed.append(fleet()[1])
    assert ["lines in a.jsonl that are older" in text for text in printed] == [0, 0, 1, 0]


def test_the_second_version_of_the_record_opens(fleet):
    Path("out").mkdir()
    Path("out/a.jsonl").touch()
    Path("objects.jsonl").touch()
    chain = "cudareplay location=objects.jsonl ! cudatrack max-age=7 ! cudazones"
    for line, outcome in [(RIGHTWARD, "1 skipped"), (LEFTWARD, "another cudazones.lines")]:
        shutil.copy(ROOT / "tests/fixtures/fleet-v2.json", "out/.fleet.json")
        save(["name", "uri", "cudazones.lines"], ["a", "/archive/a.mp4", f"gate: {line}"])
        assert outcome in fleet(chain=chain)[1]


def test_each_source_has_its_topic_and_nothing_keeps_the_password(fleet, tmp_path):
    gate = f"gate: {RIGHTWARD}"
    with Broker(tmp_path, login=True) as broker:
        address = broker.address.replace("://", f"://ann:{quote(PASSWORD, safe='')}@")
        save(
            ["name", "uri", "cudazones.lines", "cudareport.location"],
            ["Tür #1", "walk.y4m", gate],
            ["b", "walk.y4m", gate, f"{address}/other"],
        )
        chain = f"{COUNT} ! cudareport types=event"
        status, printed = fleet("--send", f"{address}/site/{{name}}", chain=chain)
        assert status == 0, printed
        sent = broker.read(2)
    assert [line["topic"] for line in sent] == ["site/Tür %231", "other"]
    assert crossings(sent) == crossings(all_lines())
    assert len(all_lines()) == 2
    record = Path("out/.fleet.json").read_text()
    assert "w%40rd" not in printed + record
    save(["name", "uri", "cudazones.lines"], ["b", "walk.y4m", gate])
    assert "1 skipped" in fleet(chain=chain)[1]
    assert json.loads(Path("out/.fleet.json").read_text()) == json.loads(record)


def test_a_webhook_can_be_the_only_destination(fleet):
    save_gate()
    Path("token").write_text("t0ken\n")
    before = set(Path().iterdir())
    with Webhook() as hook:
        options = ["--send", f"{hook.address}/in", "--password-file", "token"]
        assert fleet(*options, out=None)[0] == 0
    assert crossings(hook.lines) == [("a", "gate", "forward")]
    assert {post.headers["Authorization"] for post in hook.posts} == {"Bearer t0ken"}
    assert set(Path().iterdir()) == before
    assert "Give --out" in fleet(out=None)[1]


@pytest.mark.parametrize(
    ("answer", "setting", "cause"),
    [
        (400, "drain-timeout=20", r"HTTP 400\). The line is dropped"),
        (503, "drain-timeout=0.2", r"1 line \(.*\) had not been delivered"),
        (503, "queue-bytes=1024", r"was full, and has dropped \d+ line"),
    ],
    ids=["refused", "undelivered", "dropped"],
)
def test_a_file_whose_lines_do_not_arrive_is_not_finished(fleet, answer, setting, cause):
    save_gate()
    with Webhook(lambda _: answer) as hook:
        options = ["--send", f"{hook.address}/s3cret"]
        options += [] if "queue" in setting else ["--types", "event"]
        status, printed = fleet(*options, "--set", f"cudareport.{setting}")
        assert status == 1
        assert re.search(f"Failed: a: .*{cause}", printed), printed
        assert "s3cret" not in printed
        assert not all_lines()
        hook.answer = lambda _: 200
        assert fleet(*options)[0] == 0
    assert crossings(hook.lines) == crossings(all_lines()) == [("a", "gate", "forward")]


def test_a_file_whose_line_is_too_long_for_the_broker_is_not_finished(fleet, tmp_path):
    save_gate()
    with Broker(tmp_path, "max_packet_size 150") as broker:
        status, printed = fleet("--send", f"{broker.address}/a", "--types", "event")
    assert (status, all_lines()) == (1, [])
    assert re.search("Failed: a: .* The line is dropped", printed), printed


def test_a_file_is_finished_if_its_lines_arrive_at_the_second_try(fleet):
    save_gate()
    answers = iter([503])
    with Webhook(lambda _: next(answers, 200)) as hook:
        assert fleet("--send", hook.address, "--types", "event")[0] == 0
    assert len(hook.posts) > 1
    assert crossings(hook.lines) == crossings(all_lines()) == [("a", "gate", "forward")]


def test_another_elements_warning_fails_no_file(fleet):
    save(["walk.y4m"])
    Path("had not been delivered").touch()  # cudareplay warns that it is empty
    assert fleet(chain="cudareplay location='had not been delivered'")[0] == 0


def test_a_camera_that_is_released_leaves_its_zones_and_tells_what_was_not_sent(
    tmp_path, monkeypatch
):
    clear_proxies(monkeypatch)
    need_element("souphttpsrc")
    box = {"x": 1, "y": 1, "width": 8, "height": 8}
    seen = [{"position": n * 10**7, "label": "cat", "box": box} for n in range(3000)]
    (tmp_path / "seen").write_text("".join(f"{json.dumps(line)}\n" for line in seen))
    chain = (
        f'cudareplay location={tmp_path}/seen ! cudatrack ! cudazones zones="all: 0,0 1,0 1,1 0,1"'
    )
    with (
        WebServer({"/video": live_mjpeg()}) as server,
        Webhook(lambda _: 503) as hook,
        ThreadPoolExecutor() as pool,
        streams_for(chain=chain, types="event", send=hook.address) as streams,
    ):
        camera = Source(server.uri("/video"), "a", "", is_camera=True)
        running = pool.submit(streams.run, camera, tmp_path / "out")
        wait_until(lambda: lines_in(tmp_path / "out") or running.done())
        streams.release(camera)
        running.result(60)
        activity = streams.take_activity()
    assert sum(count.new["frames"] for count in activity.counts) > 0
    assert "had not been delivered" in activity.warnings[-1]
    events = [line["event"] for line in lines_in(tmp_path / "out")]
    assert events.count("enter") == events.count("leave") > 0
