"""`cudavision redact`, whose files are read back by OpenCV and ffmpeg."""

import shutil
import signal
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from cudavision.cover import Box
from cudavision.redact import YUNET, Redaction
from cudavision.tracks import Detection, tracks_from
from support import jobs
from support.commands import cudavision
from support.jobs import BEEP, FLASH, error_of, frames_of, succeed
from support.needs import need_decoder, need_element
from support.pipelines import has_gpu
from support.recordings import ffmpeg
from support.rtsp import Server, needs_server

pytestmark = pytest.mark.torch

REDACT = ["redact", "--model", "m.onnx"]


@pytest.fixture(autouse=True)
def detector(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jobs.save_detector("m.onnx")


def with_hub_cache(folder, *arguments):
    """In a process of its own, as the hub's client reads its settings once."""
    env = {"HF_HOME": str(folder), "HF_HUB_CACHE": str(folder), "HF_HUB_OFFLINE": "1"}
    return cudavision(*arguments, env=env)


def test_opencv_finds_no_face_after_the_command_of_the_page(data, tmp_path):
    yunet = data / "faces/yunet_n_640_640.onnx"
    repository = tmp_path / "hub" / f"models--{YUNET[0].replace('/', '--')}"
    (repository / "snapshots" / ("0" * 40)).mkdir(parents=True)
    shutil.copy(yunet, repository / "snapshots" / ("0" * 40) / YUNET[1])
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("0" * 40)
    need_element("x264enc")
    need_decoder("h264", "cuda" if has_gpu() else "cpu")
    shutil.copyfile(data / "clips/faces.mp4", "interview.mp4")
    if has_sound := shutil.which("ffmpeg"):
        ffmpeg(f"-i {data}/clips/faces.mp4 {BEEP} -c:v copy interview.mp4", ".")

    ran = with_hub_cache(tmp_path / "hub", *jobs.documented("redact.md", "interview"))
    assert ran.returncode == 0, ran.stderr
    assert "hid 3 tracks (face: 3) in 41 of 41 frames" in ran.stdout
    assert "A detector can miss" in ran.stdout

    detector = cv2.FaceDetectorYN.create(str(yunet), "", (640, 640), 0.5)

    def count_faces(frame):
        faces = detector.detect(np.pad(np.uint8(frame[..., ::-1]), [(0, 280), (0, 0), (0, 0)]))[1]
        return 0 if faces is None else len(faces)

    assert count_faces(frames_of("interview.mp4")[20]) == 3
    assert [*map(count_faces, frames_of("public.mp4"))] == [0] * 41
    if has_sound:
        times = jobs.times_of("interview.mp4")
        assert jobs.times_of("public.mp4") == pytest.approx(times, abs=0.001)
        assert jobs.beeps_in("public.mp4") == pytest.approx([1], abs=0.002)


def test_a_download_that_fails_says_what_to_do(tmp_path):
    Image.new("RGB", (32, 32)).save("a.png")
    ran = with_hub_cache(tmp_path / "hub", "redact", "a.png", "-o", "b.png")
    assert ran.returncode == 1
    assert f"Get {YUNET[1]} from https://huggingface.co/" in ran.stderr
    assert "--model" in ran.stderr
    assert not Path("b.png").exists()


def test_an_object_is_hidden_before_between_and_after_its_detections():
    lefts = range(4, 204, 4)
    pictures = jobs.passing_square(lefts)
    # The detector sees it only while it is red.
    for frame in {*range(50)} - {*range(14, 21), *range(29, 35)}:
        pictures[frame, 80:120, lefts[frame] : lefts[frame] + 40] = 255
    jobs.write_clip("a.mp4", pictures)
    ran = succeed(*REDACT, "a.mp4", "-o", "b.mp4", "--mode", "fill")
    assert "hid 1 track (red: 1) in 41 of 50 frames. Boxes hidden: 41, of which 28 " in ran.stdout
    frames = frames_of("b.mp4")
    is_hidden = [
        frame[80:120, x : x + 40].max() < 20 for frame, x in zip(frames, lefts, strict=True)
    ]
    assert is_hidden == [False] * 4 + [True] * 41 + [False] * 5
    assert abs(frames[:, :30] - 60).max() < 6


def test_a_sudden_move_is_covered_without_a_margin():
    lefts = [100] * 8 + [112, 100, 112]
    jobs.write_clip("a.mp4", jobs.passing_square(lefts))
    succeed(*REDACT, "a.mp4", "-o", "b.mp4", "--mode", "fill", "--margin", "0")
    for frame, left in zip(frames_of("b.mp4"), lefts, strict=True):
        assert frame[82:118, left + 1 : left + 39, 0].max() < 100


def test_a_video_that_changes_its_size_is_hidden_in_the_right_place():
    pictures = jobs.passing_square([20] * 3)
    bare = "video/x-h264,stream-format=byte-stream"
    jobs.write_clip("small.h264", pictures, muxer=bare)
    jobs.write_clip("large.h264", pictures.repeat(2, axis=1).repeat(2, axis=2), muxer=bare)
    Path("a.h264").write_bytes(Path("small.h264").read_bytes() + Path("large.h264").read_bytes())
    succeed(*REDACT, "a.h264", "-o", "b.mp4", "--mode", "fill", "--hold", "0")
    frames = frames_of("b.mp4")
    assert len(frames) == 6
    assert frames[:, 80:120, 20:60].max() < 20


def test_each_sure_box_is_in_a_sure_track_whatever_the_tracker_gives():
    own, near, far = Box(0, 0, 40, 40), Box(30, 0, 70, 40), Box(200, 0, 240, 40)
    detected = [[Detection(box, 0.9, "face") for box in (own, near, far)]]
    tracks = tracks_from(detected, {0: [Detection(own.moved(2, 2), 0.3, "face", track_id=7)]})
    assert [(track.confidence, track.sightings) for track in tracks] == [
        (0.9, [(0, Box(0, 0, 70, 42))]),
        (0.9, [(0, far)]),
    ]


def test_weak_boxes_count_only_in_a_track_that_was_sure():
    pictures = jobs.passing_square([100] * 6)
    pictures[:5, 80:120, 100:140] = (95, 0, 0)
    pictures[:, 20:50, 20:50] = (0, 95, 0)
    jobs.write_clip("a.mp4", pictures)
    succeed(*REDACT, "a.mp4", "-o", "b.mp4", "--mode", "fill", "--hold", "0")
    frames = frames_of("b.mp4")
    assert frames[:, 80:120, 100:140].max() < 20
    assert frames[:, 35, 35, 1].min() > 80


def test_classes_choose_and_finding_nothing_is_said():
    jobs.write_clip("a.mp4", jobs.passing_square([100] * 3))
    ran = succeed(*REDACT, "a.mp4", "-o", "b.mp4", "--classes", "blue")
    assert "NOTHING was found in 3 frames" in ran.stdout
    assert abs(frames_of("b.mp4") - frames_of("a.mp4")).mean() < 2


@pytest.mark.parametrize(
    ("name", "making", "output"),
    [
        ("a.mp4", "-c:s mov_text -disposition:v:1 attached_pic -timecode 01:02:03:04", "b.mov"),
        ("a.mkv", "-c:a libvorbis", "b.mkv"),
    ],
)
def test_nothing_but_frames_and_sound_passes(name, making, output):
    Path("words.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nSECRET\n")
    chapter = "[CHAPTER]\nTIMEBASE=1/1\nSTART=0\nEND=1\ntitle=SECRET\n"
    Path("tags").write_text(f";FFMETADATA1\ntitle=SECRET\nlocation=+48.8577+002.2950/\n{chapter}")
    Image.new("RGB", (64, 64)).save("cover.png")
    ffmpeg(
        f"{FLASH} {BEEP} -i words.srt -i cover.png -f ffmetadata -i tags -map 0 -map 1 -map 2 "
        "-map 3 -map_metadata 4 -map_chapters 4 -metadata:s title=SECRET -c:v:1 png -c:v:0 libx264 "
        "-bsf:v:0 h264_metadata=sei_user_data=086f3693-b7b3-4f2c-9653-21492feee5b8+SECRET "
        f"-metadata creation_time=2001-02-03T04:05:06Z {making} {name}",
        ".",
    )
    assert Path(name).read_bytes().count(b"SECRET") >= 4
    succeed(*REDACT, name, "-o", output)
    assert b"SECRET" not in Path(output).read_bytes()
    described = jobs.probe(output, "-show_streams", "-show_format", "-show_chapters")
    assert [stream["codec_type"] for stream in described["streams"]] == ["video", "audio"]
    assert described["chapters"] == []
    assert not [word for word in ["48.85", "2001-02", "01:02:03"] if word in str(described)]
    assert len(jobs.times_of(output)) == 40


def test_the_tags_of_opus_in_ogg_do_not_pass():
    ffmpeg(f"{FLASH} {BEEP} -t 0.2 -c:v libvpx -c:a libopus -metadata:s:a title=SECRET a.ogv", ".")
    succeed(*REDACT, "a.ogv", "-o", "b.ts")
    assert b"SECRET" in Path("a.ogv").read_bytes()
    assert b"SECRET" not in Path("b.ts").read_bytes()


def test_closed_captions_do_not_pass():
    ffmpeg(f"{FLASH} -t 0.2 -g 1 -preset ultrafast a.h264", ".")
    captions, key_frame = b"\0\0\1\6\4\x0e\xb5\0\x31GA94\3\x41\xff\xfcAB\xff\x80", b"\0\0\1\x65"
    Path("a.h264").write_bytes(Path("a.h264").read_bytes().replace(key_frame, captions + key_frame))
    ffmpeg("-i a.h264 -c copy a.mp4", ".")
    succeed("run", "a.mp4", "", "-o", "kept.mp4")
    succeed(*REDACT, "a.mp4", "-o", "b.mp4")
    assert b"GA94" in Path("kept.mp4").read_bytes()
    assert b"GA94" not in Path("b.mp4").read_bytes()


def test_a_folders_photo_is_turned_and_loses_its_exif():
    Path("in").mkdir()
    exif = Image.Exif()
    exif.update({0x0112: 3, 0x010F: "SECRET"})
    Image.fromarray(np.uint8(jobs.passing_square([20])[0])).save("in/a.jpg", exif=exif)
    succeed(*REDACT, "in", "-o", "out", "--mode", "fill")
    assert b"SECRET" not in Path("out/a.jpg").read_bytes()
    picture = np.array(Image.open("out/a.jpg"))
    assert picture[72:112, 196:236].max() < 20
    assert picture[100, 40] == pytest.approx([60] * 3, abs=3)


@needs_server
def test_a_camera_is_hidden_as_it_plays(tmp_path):
    need_element("avdec_h264", "nvh264dec")
    with Server(tmp_path) as camera:
        camera.send(256, 192, 10, "pattern=ball foreground-color=0xffff0000")
        succeed(*REDACT, camera.start().uri, "-o", "b.mp4", "--mode", "fill", "--duration", "0.5")
    frames = frames_of("b.mp4")
    assert len(frames) >= 5
    assert frames.max() < 40


@pytest.fixture
def untouched():
    """Checks that no file has come, gone or changed."""
    jobs.write_clip("a.mp4", jobs.noise(30))
    Path("b.mp4").write_text("old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    return lambda: {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "b.mp4", "--classes", "face"], "face"),
        (["-o", "b.mp4", "--head", "yolo8"], "Did you mean yolov8?"),
        (["-o", "b.mp4", "--model", "absent.onnx"], "absent.onnx"),
        (["-o", "./a.mp4"], "would replace a.mp4"),
        (["-o", "b.gif"], "one of .mp4"),
    ],
)
def test_bad_input_changes_no_file(arguments, cause, untouched):
    assert cause in error_of(*REDACT, "a.mp4", *arguments)
    assert untouched()


def test_a_full_disk_leaves_no_output(untouched):
    with jobs.disk_that_holds(20_000):
        assert "Cannot write b.mp4" in error_of(*REDACT, "a.mp4", "-o", "b.mp4")
    assert untouched()


@pytest.mark.parametrize("muxer", ["mp4mux faststart=true", "matroskamux"])
def test_a_source_that_is_cut_off_is_refused(muxer):
    jobs.write_clip("a.mp4", jobs.noise(10), muxer=muxer)
    Path("a.mp4").write_bytes(Path("a.mp4").read_bytes()[:-2000])
    assert "a.mp4 is cut off" in error_of(*REDACT, "a.mp4", "-o", "b.mp4")
    assert not Path("b.mp4").exists()


def test_a_source_that_changes_between_the_passes_is_refused(monkeypatch):
    jobs.write_clip("a.mp4", jobs.passing_square([100] * 3))
    jobs.write_clip("longer.mp4", jobs.passing_square([100] * 6))
    hide = Redaction.hide

    def swap_and_hide(*arguments):
        Path("longer.mp4").replace("a.mp4")
        hide(*arguments)

    monkeypatch.setattr(Redaction, "hide", swap_and_hide)
    assert "gave other frames" in error_of(*REDACT, "a.mp4", "-o", "b.mp4")
    assert not Path("b.mp4").exists()


def test_ctrl_c_leaves_no_output(untouched, monkeypatch):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    hide = Redaction.hide

    def hide_and_interrupt(*arguments):
        hide(*arguments)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Redaction, "hide", hide_and_interrupt)
    assert jobs.command(*REDACT, "a.mp4", "-o", "b.mp4").returncode == 130
    assert untouched()
