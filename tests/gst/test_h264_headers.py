"""The change to a camera's headers that lets a hardware decoder give out each frame at once."""

import random
import re

import pytest

import harness
from support.recordings import ffmpeg


def encoded(options, folder):
    ffmpeg(f"-f lavfi -i testsrc=s=64x48:d=0.4 -pix_fmt yuv420p {options} before.h264", folder)
    return (folder / "before.h264").read_bytes()


def header_and_pictures(name, folder):
    """As ffmpeg reads them."""
    log = ffmpeg(f"-i {name} -c copy -bsf:v trace_headers -f null -", folder)
    fields = re.findall(r"(\w+) +[01]+ = (\d+)", log.split("Picture Parameter Set")[0])
    ffmpeg(f"-i {name} -f framemd5 pictures.txt", folder)
    header = {name: int(value) for name, value in fields if not name.startswith("rbsp_")}
    return header, (folder / "pictures.txt").read_text()


@pytest.mark.parametrize(
    ("options", "room"),
    [
        ("-bf 0 -refs 1", 2),
        ("-bf 0 -refs 2 -profile:v baseline", 3),  # its code grows by two bits
        ("-bf 0 -refs 6 -r 50 -color_range pc", 7),
        ("-bf 0 -refs 14 -x264-params nal-hrd=vbr -maxrate 1M -bufsize 1M", 15),
        ("-bf 0 -refs 16", 16),
        ("-bf 2 -refs 4", 4),
        ("-bf 0 -refs 1 -flags +ildct", 1),
    ],
)
def test_only_the_room_for_pictures_changes(options, room, tmp_path):
    (tmp_path / "after.h264").write_bytes(harness.with_more_room(encoded(options, tmp_path)))
    header, pictures = header_and_pictures("before.h264", tmp_path)
    wanted = header | {"max_dec_frame_buffering": room}
    assert header_and_pictures("after.h264", tmp_path) == (wanted, pictures)


def test_of_a_damaged_header_only_the_end_can_change(tmp_path):
    header = encoded("-bf 0", tmp_path).split(b"\0\0\0\1\x68")[0]
    for length in range(len(header)):
        assert harness.with_more_room(header[:length]) == header[:length]
    chance = random.Random(0)
    for _ in range(300):
        damaged = bytearray(header)
        damaged[chance.randrange(5, len(header))] = chance.randrange(2, 256)
        assert harness.with_more_room(bytes(damaged)).startswith(damaged[:-2])
