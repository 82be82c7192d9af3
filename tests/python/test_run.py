"""`cudavision run`, whose files are read back by OpenCV and ffmpeg."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cudavision._pipeline import Element, GStreamer
from cudavision.containers import drop_torn_fragment
from cudavision.footage import source_of
from cudavision.player import Player
from cudavision.sound import sound_in, tracks_of
from support import jobs
from support.jobs import BEEP, FLASH, LATE_BEEP, error_of, frames_of, succeed
from support.receivers import Broker
from support.recordings import ffmpeg, served
from support.rtsp import Server, needs_server, wait_until

pytestmark = pytest.mark.torch


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jobs.write_clip("clip.mp4", jobs.passing_square(range(20, 100, 10)))


def lines_of(path):
    return list(map(json.loads, Path(path).read_text().splitlines()))


def test_the_first_line_of_the_page_draws_boxes_and_replaces_the_results():
    jobs.save_detector("detr.onnx")
    Path("boxes.jsonl").write_text("old\n")
    ran = succeed(*jobs.documented("run.md", "boxes.mp4"))
    assert re.fullmatch(
        r"clip.mp4: 8 frames at [\d.]+ frames/s, written to boxes.mp4\n", ran.stdout
    )
    assert re.search(r"100%.* 8 frames, +[\d.]+ frames/s", ran.stderr)
    assert re.search("NVENC", ran.stderr)
    lefts = [line["box"]["x"] for line in lines_of("boxes.jsonl")]
    assert lefts == pytest.approx(range(20, 100, 10), abs=4)
    change = abs(frames_of("boxes.mp4") - frames_of("clip.mp4"))
    assert change[:, 160:].max() < 6
    assert (change.max(axis=(1, 2, 3)) > 80).all()
    assert not list(Path().glob(".*"))


def test_with_no_output_only_results_are_printed(capfd):
    jobs.save_detector("m.onnx")
    assert succeed("run", "clip.mp4", "cudadetect model=m.onnx").stdout == ""
    assert [json.loads(line)["frame"] for line in capfd.readouterr().out.splitlines()] == [
        *range(8)
    ]


def test_counting_in_a_folder_as_the_page_says():
    jobs.save_detector("detr.onnx")
    Path("clips/later").mkdir(parents=True)
    rightward = jobs.passing_square(range(110, 215, 8))
    for name, pictures in {"a": rightward, "c": rightward[::-1], "later/a": rightward}.items():
        jobs.write_clip(f"clips/{name}.mp4", pictures)
    Path("clips/b.mp4").write_text("It is damaged. " * 99)
    Path("clips/notes.txt").write_text("It is no video.")
    ran = jobs.command(*jobs.documented("run.md", "crossings"))
    assert ran.returncode == 1
    assert re.search(r"clips/b.mp4.*1 of the 4 files", ran.stderr, re.DOTALL)
    assert ran.stdout.endswith("In all:\n       1 door: red backward\n       2 door: red forward\n")
    crossings = [
        (x["stream-id"].split("clips/")[1], x["direction"]) for x in lines_of("crossings.jsonl")
    ]
    assert crossings == [("a.mp4", "forward"), ("c.mp4", "backward"), ("later/a.mp4", "forward")]


def test_a_folders_outputs_keep_their_names_and_are_not_read_again():
    Path("deep").mkdir()
    Image.new("RGB", (33, 21), (200, 100, 30)).save("deep/a.png")
    Image.new("RGB", (48, 32), (200, 100, 30)).save("deep/a.jpg")
    for _ in range(2):
        succeed("run", ".", "cudagray", "-o", "grey")
    written = sorted(str(path) for path in Path("grey").rglob("*.*"))
    assert written == ["grey/clip.mp4", "grey/deep/a.jpg", "grey/deep/a.png"]
    assert np.array(Image.open(written[2])) == pytest.approx(np.full((21, 33, 3), 122), abs=1)
    assert np.array(Image.open(written[1])) == pytest.approx(np.full((32, 48, 3), 122), abs=2)
    assert "would replace" in error_of("run", ".", "", "-o", "deep/..")
    assert "must be one too" in error_of("run", ".", "", "-o", "all.mp4")


def test_a_photo_becomes_a_video_and_the_chain_sees_its_own_size():
    Image.new("RGB", (65, 49), (230, 0, 0)).save("a.png")
    jobs.save_detector("m.onnx")
    succeed(
        "run", "a.png", "cudadetect model=m.onnx", "-o", "a.mp4", "--duration=0.1", "--results=r"
    )
    assert [(line["frame-width"], line["frame-height"]) for line in lines_of("r")] == [(65, 49)] * 3
    assert frames_of("a.mp4").shape == (3, 48, 64, 3)


def test_caps_in_the_chain_scale_the_video():
    succeed("run", "clip.mp4", "video/x-raw,width=128,height=96", "-o", "small.mkv")
    assert frames_of("small.mkv").shape == (8, 96, 128, 3)


H264 = "-c:v libx264 -preset superfast"


@pytest.mark.parametrize(
    ("name", "making", "output", "codecs"),
    [
        (
            "a.mp4",
            rf"{BEEP} {H264} -vf 'select=lt(n\,9)+not(mod(n\,5))' -fps_mode vfr",
            "b.mp4",
            "aac",
        ),
        ("a.mp4", f"{LATE_BEEP} {H264} -use_editlist 0", "b.mkv", "aac"),
        ("a.ts", f"{LATE_BEEP} {H264} -c:a aac", "b.mp4", "aac"),
        ("a.mov", f"{LATE_BEEP} {H264} -c:a pcm_s16le", "b.webm", "opus"),
        ("a.mkv", f"{BEEP} {H264} -map 0 -map 1 -map 1 -c:a:0 flac -c:a:1 ac3", "b.mp4", "aac ac3"),
        ("a.ogv", f"{BEEP} -c:v libvpx -c:a libopus", "b.mp4", "opus"),
    ],
    ids=["variable rate", "no edit list", "no length", "raw sound", "two tracks", "ogg"],
)
def test_times_and_sound_are_kept(name, making, output, codecs):
    ffmpeg(f"{FLASH} {making} {name}", ".")
    succeed("run", name, "cudagaussian", "-o", output)
    assert [stream["codec_name"] for stream in jobs.streams_of(output)[1:]] == codecs.split()
    before, after = jobs.times_of(name), jobs.times_of(output)
    assert after - after[0] == pytest.approx(before - before[0], abs=0.001)
    # matroskademux does not make up for the 256 samples that AC-3 begins with.
    beeps = np.subtract(jobs.beeps_in(name), before[0])
    assert np.subtract(jobs.beeps_in(output), after[0]) == pytest.approx(beeps, abs=0.006)


def test_a_sound_that_starts_late_is_always_found():
    """Its caps come just after the picture's, so one look in many would miss them."""
    ffmpeg(f"{FLASH} {LATE_BEEP} {H264} -c:a aac a.ts", ".")
    assert all(sound_in(tracks_of(source_of("a.ts"))) for _ in range(200))


def test_a_track_that_never_tells_its_kind_is_not_left_out_silently(monkeypatch, capsys):
    monkeypatch.setattr(Element, "outputs", lambda _: [(None, "")])
    assert not sound_in(tracks_of(source_of("clip.mp4")))
    assert "A track of clip.mp4 does not tell its kind" in capsys.readouterr().err


def test_the_sound_of_an_flv_file_is_kept():
    ffmpeg(f"{FLASH} {BEEP} -t 0.3 {H264} -c:a aac a.flv", ".")
    succeed("run", "a.flv", "", "-o", "b.mp4")
    assert [stream["codec_name"] for stream in jobs.streams_of("b.mp4")] == ["h264", "aac"]


HLG = "setparams=color_primaries=bt2020:color_trc=arib-std-b67:colorspace=bt2020nc"


@pytest.mark.parametrize(
    ("making", "kept"),
    [
        (f"-vf format=yuv420p10,{HLG}", "pix_fmt color_space color_transfer color_primaries"),
        (
            "-vf scale=out_range=pc:out_color_matrix=bt709 -colorspace bt709",
            "color_range color_space",
        ),
        ("-vf setsar=4/3", "width height sample_aspect_ratio"),
        ("-pix_fmt gray -c:v ffv1", "width"),
    ],
    ids=["hdr", "full range", "wide pixels", "grey"],
)
def test_colours_and_shapes_are_kept(making, kept):
    ffmpeg(f"{FLASH} -t 0.2 {making} a.mkv", ".")
    succeed("run", "a.mkv", "cudagaussian", "-o", "b.mp4")
    [before], [after] = jobs.streams_of("a.mkv"), jobs.streams_of("b.mp4")
    assert [after[key] for key in kept.split()] == [before[key] for key in kept.split()]
    for name in ["a.mkv", "b.mp4"]:
        ffmpeg(f"-i {name} -pix_fmt yuv444p -color_range pc -f rawvideo {name}.raw", ".")
    levels = [np.fromfile(f"{name}.raw", np.uint8).astype(int) for name in ["a.mkv", "b.mp4"]]
    assert abs(levels[0] - levels[1]).max() <= 1


def test_a_rotated_video_from_a_server_is_upright_and_has_its_sound(tmp_path):
    ffmpeg(f"{FLASH} {BEEP} {H264} a.mp4", ".")
    ffmpeg("-display_rotation 90 -i a.mp4 -c copy -movflags faststart b.mp4", ".")
    with served(tmp_path / "b.mp4") as address:
        succeed("run", address, "", "-o", "c.mp4")
    video, _ = jobs.streams_of("c.mp4")
    assert (video["width"], video["height"], video.get("side_data_list")) == (120, 160, None)


@pytest.mark.parametrize("name", ['-a "b" ! c=d, \'é; $HOME %d \\', os.fsdecode(b"caf\xe9")])
def test_names_stay_text_and_the_printed_line_runs(name):
    ffmpeg(f"{FLASH} {BEEP} {H264} a.mp4", ".")
    source, output = Path("a.mp4").rename(f"{name}.mp4").absolute(), Path(f"{name}.mkv").absolute()
    chain = "cudamask polygons='0,0 1,0 0,1' color=blue"
    line = succeed("run", source, chain, "-o", output, "--print-line").stdout.splitlines()[0]
    output.rename("first.mkv")
    subprocess.run(["bash", "-c", line], check=True, capture_output=True, timeout=60)
    output.rename("again.mkv")
    assert (frames_of("again.mkv") == frames_of("first.mkv")).all()
    assert frames_of("again.mkv")[0, -1, -1] == pytest.approx([0, 0, 255], abs=5)
    assert jobs.beeps_in("again.mkv") == pytest.approx([1], abs=0.005)


def test_nvenc_is_chosen_where_it_works(monkeypatch):
    # x264 plays it, after a mask that hides nothing, but takes CUDA memory as NVENC does.
    stand_in = b"cudamask polygons=[] cover=inside ! x264enc"
    parse = GStreamer.parse
    monkeypatch.setattr(GStreamer, "has_element", lambda _, name: name == "nvh264enc")
    monkeypatch.setattr(GStreamer, "parse", lambda _, x: parse(x.replace(b"nvh264enc", stand_in)))
    ran = succeed("run", "clip.mp4", "cudagray", "-o", "out.mp4", "--print-line")
    assert "Encoder: NVENC" in ran.stderr
    assert "! nvh264enc !" in ran.stdout
    assert len(frames_of("out.mp4")) == 8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["clip.mp4", "cudagrey", "-o", "old.mp4"], "Did you mean cudagray?"),
        (["clip.mp4", "", "-o", "out.xyz"], "one of .mp4"),
        (["clip.mp4", "", "-o", "absent/out.mp4"], "Cannot write to"),
        (["clip.mp4", "", "--results", "absent/out.jsonl"], "Cannot write to"),
        (["clip.mp4", "", "-o", "out.png"], "is no photo"),
        (["clip.mp4", "", "-o", "link.mp4"], "would replace clip.mp4"),
        (["clip.mp4", "", "-o", "twin.mp4"], "would replace clip.mp4"),
        (["clip.mp4", "", "--results", "link.mp4"], "would replace clip.mp4"),
        (["clip.mp4", "cudareport location=twin.mp4"], "would replace clip.mp4"),
        (["clip.mp4", "cudareplay location=old.jsonl", "--results", "old.jsonl"], "would replace"),
        (["clip.mp4", "", "-o", "out.mp4", "--results", "out.mp4"], "would replace out.mp4"),
        (["clip.mp4", "", "-o", "out.mp4", "--segment", "5"], "needs a camera"),
        (["absent.mp4", "", "-o", "old.mp4"], "no file or folder absent.mp4"),
        (["old.jsonl", "", "-o", "old.mp4"], "old.jsonl"),
        (["clip.mp4", "cudadetect model=absent.onnx", "-o", "out.mp4"], "absent.onnx"),
        (
            ["clip.mp4", "identity error-after=5", "-o", "old.mp4", "--results", "old.jsonl"],
            "Failed",
        ),
    ],
)
def test_bad_input_changes_no_file(arguments, cause):
    Path("link.mp4").symlink_to("clip.mp4")
    Path("twin.mp4").hardlink_to("clip.mp4")
    Path("old.mp4").write_text("old")
    Path("old.jsonl").write_text("old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in error_of("run", *arguments)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv"])
def test_a_full_disk_leaves_a_file_that_plays(output):
    jobs.write_clip("noise.mp4", jobs.noise(100))
    succeed("run", "noise.mp4", "", "-o", output)
    size = Path(output).stat().st_size
    Path(output).unlink()
    with jobs.disk_that_holds(size * 3 // 4):
        assert f"Cannot write {output}" in error_of("run", "noise.mp4", "", "-o", output)
    assert 50 <= len(frames_of(output)) < 80


def test_a_fragment_that_a_full_disk_has_torn_is_dropped():
    ffmpeg(f"{FLASH} {H264} -g 10 -movflags frag_keyframe+empty_moov a.mp4", ".")
    whole = Path("a.mp4").read_bytes()
    for past_its_header in [30, 200]:
        Path("a.mp4").write_bytes(whole[: whole.rindex(b"moof") + past_its_header])
        drop_torn_fragment(Path("a.mp4"))
        assert Path("a.mp4").read_bytes() == whole[: whole.rindex(b"moof") - 4]


def follow_frames(monkeypatch, follow):
    play = Player.play
    monkeypatch.setattr(
        Player, "play", lambda *given, **options: play(*given, **options | {"on_frame": follow})
    )


def test_ctrl_c_finishes_the_file_with_as_much_sound_as_picture(monkeypatch):
    ffmpeg(f"-f lavfi -i testsrc=s=64x48:d=30 -f lavfi -i sine=d=30:r=8000 {H264} a.mp4", ".")

    follow_frames(monkeypatch, lambda now: now.frames == 50 and signal.raise_signal(signal.SIGINT))
    assert jobs.command("run", "a.mp4", "identity sleep-time=5000", "-o", "b.mp4").returncode == 130
    video, sound = (float(stream["duration"]) for stream in jobs.streams_of("b.mp4"))
    assert 2 <= video < 29
    assert sound == pytest.approx(video, abs=0.2)


def start(*arguments):
    with Path("log").open("w") as log:
        return subprocess.Popen(["cudavision", *arguments], stdout=log, stderr=log)


@needs_server
def test_recording_a_camera_with_events_as_the_page_says(tmp_path):
    jobs.save_detector("detr.onnx")
    with Server(tmp_path) as camera, Broker(tmp_path) as broker:
        camera.send(256, 192, 10, "pattern=ball foreground-color=0xffff0000 animation-mode=frames")
        own = {"rtsp://camera/stream": camera.start().uri, "600": "1"}
        own["mqtt://broker/site/yard"] = f"{broker.address}/site/yard"
        Path("yard-00006.mp4").write_text("earlier")
        with start(*(own.get(word, word) for word in jobs.documented("run.md", "mqtt"))) as process:
            try:
                wait_until(Path("yard-00008.mp4").exists, 60)
                status, event = broker.read(2)[:2]
                process.send_signal(signal.SIGINT)
                assert process.wait(30) == 0, Path("log").read_text()
            finally:
                process.kill()
    assert (status["state"], event["event"], event["zone"]) == ("connected", "enter", "yard")
    assert Path("yard-00006.mp4").read_text() == "earlier"
    assert len(frames_of("yard-00008.mp4")) > 0
    frames = frames_of("yard-00007.mp4")
    assert 8 <= len(frames) <= 12
    assert (frames[..., 1].max(axis=(1, 2)) > 150).all()  # the camera shows only red and black


@needs_server
def test_a_recording_outlasts_a_camera_that_comes_back_in_another_mode(tmp_path, monkeypatch):
    def change_the_camera(progress):
        if progress.frames == 3:
            camera.kill(), camera.send(1024, 600, 5, "pattern=blue"), camera.start()
        if progress.frames % 5 == 0 and any(each[60, 80, 2] > 200 for each in frames_of("out.mp4")):
            signal.raise_signal(signal.SIGTERM)

    follow_frames(monkeypatch, change_the_camera)
    with Server(tmp_path) as camera:
        camera.send(160, 120, 10)
        succeed("run", camera.start().uri, "", "-o", "out.mp4")
    first, *_, last = frames_of("out.mp4")
    assert first[60, 80] == pytest.approx([255, 0, 0], abs=10)
    assert last[60, 80] == pytest.approx([0, 0, 255], abs=10)


@needs_server
def test_a_cameras_recording_plays_after_sigkill(tmp_path):
    def fragments():
        return Path("out.mp4").read_bytes().count(b"moof") if Path("out.mp4").exists() else 0

    with Server(tmp_path) as camera:
        camera.send(160, 120, 10)
        with start("run", camera.start().uri, "", "-o", "out.mp4") as process:
            try:
                wait_until(lambda: fragments() > 1, 60)
            finally:
                process.kill()
    frames = frames_of("out.mp4")
    assert len(frames) >= 9
    assert frames[-1, 60, 80] == pytest.approx([255, 0, 0], abs=30)
    assert not list(Path().glob(".cudavision*"))
