"""SOURCES as people save it, and the names that come of it."""

import csv
import io
import random
from importlib.util import find_spec
from pathlib import Path

import pytest

from cudavision.errors import CudavisionError
from cudavision.fleet import listing
from cudavision.fleet.sources import file_name_of, read_sources

pytestmark = [
    pytest.mark.torch,
    pytest.mark.skipif(not find_spec("bs4"), reason="beautifulsoup4 is not installed"),
]

DOOR = "rtsp://user:pa55@10.0.0.1:554/main"
CLIP = "clips/día 1.mp4"


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Gives the stream id and the URI or path of each source, with the list's folder left out."""
    folder = tmp_path / "lists"
    (folder / "clips").mkdir(parents=True)
    for name in [CLIP, "a,b;c.mp4", "plain"]:
        (folder / name).touch()
    monkeypatch.chdir(tmp_path)

    def read_list(text, encoding="utf-8"):
        (folder / "list.csv").write_bytes(text.encode(encoding))
        return [
            tuple(
                part.removeprefix(f"{folder}/") for part in (each.stream_id, each.path or each.uri)
            )
            for each in read_sources(Path("lists/list.csv"))
        ]

    return read_list


NAMED = [
    f"name,uri\nTür,{DOOR}\nyard,{CLIP}\n",
    f"Tür,{DOOR}\nyard,{CLIP}",
    f"{DOOR},Tür\r{CLIP},yard\r",
    f"URL;Camera Name;;\r\n{DOOR};Tür;;\r\n;;;\r\n{CLIP};yard;;\r\n",
    f'sep=;\n"Name";"RTSP URL"\n"Tür";"{DOOR}"\n"yard";"{CLIP}"\n',
    f"Tür\t{DOOR}\nyard\t{CLIP}\n",
    f" name , uri \n Tür , {DOOR} \n yard,\u00a0{CLIP}\n",
    f"Site 7,,\nFrom cameras.xlsx,,\n,,\nid,name,source\n1,Tür,{DOOR}\n2,yard,{CLIP}\n",
    f"Bezeichnung;Quelle\nTür;{DOOR}\nyard;{CLIP}\n",
    f'# comment\nname,notes,uri\nTür,"two, or\nthree lines",{DOOR}\nname,notes,uri\nyard,,{CLIP}\n',
    f"#,Site name,Camera,User Name,web page,stream\n1,a,Tür,admin,http://10.0.0.1/,{DOOR}\n"
    f"2,a,yard,admin,http://10.0.0.2/,{CLIP}",
    f"Cameras, building A\nname,uri\nTür,{DOOR}\n#old,{DOOR}2\nyard,{CLIP}\n",
    f",cameraName,streamUrl\n0,Tür,{DOOR}\n1,yard,{CLIP}\n",
    f"name|uri\nTür|{DOOR}\nyard|{CLIP.replace('/', chr(92))}\nTür|{DOOR}\n",
    # Headings that hold another delimiter than the table's.
    f"Name;URL;Size, MB\nTür;{DOOR};1,5\nyard;{CLIP}\n",
    f"name,uri,tags (a;b)\nTür,{DOOR},a;b;c\nyard,{CLIP},a;b;c\n",
    f'name;uri;"x, y, z, w"\nTür;{DOOR};1, 2, 3, 4\nyard;{CLIP};\n',
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_tables(read, encoding):
    for text in NAMED:
        assert read(text, encoding) == [("Tür", DOOR), ("yard", CLIP)], text


def test_tables_as_spreadsheets_write_them(read):
    draw = random.Random(0)
    names = ["Tür", "Gate, north", "a;b", "in|out", "O'Neil's", '6" pole', "€ desk"]
    uris = [DOOR, "rtsp://u:p,a;s|s@host/main", "rtsp://host/play?a=1,2;b=3", CLIP, "a,b;c.mp4"]
    for _ in range(60):
        sources = [(name, draw.choice(uris)) for name in draw.sample(names, draw.randint(1, 5))]
        rows = [("name", "URL", "Size, MB"), *((*source, "1,5") for source in sources)]
        order = draw.sample(range(3), 3)
        text = io.StringIO()
        csv.writer(
            text,
            delimiter=draw.choice(listing.DELIMITERS),
            quoting=draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
            lineterminator=draw.choice(["\n", "\r\n", "\r"]),
        ).writerows([row[column] for column in order] for row in rows)
        encoding = draw.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
        assert read(text.getvalue(), encoding) == sources, text.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_unicode_is_read_however_unlike_a_language_it_is(tmp_path, encoding):
    for text in ["→", ",ÃÃ\u2013ü", "# coding: cp1252\nTür", "東" * 900]:
        for mark in ["", "\ufeff"] if encoding == "utf-8" else ["\ufeff"]:
            (tmp_path / "list").write_bytes((mark + text).encode(encoding))
            assert listing.read_text(tmp_path / "list") == text


@pytest.mark.parametrize(
    ("name", "encoding"), [("Tür", "cp850"), ("東門、", "shift_jis"), ("Tür", "utf-16-le")]
)
def test_other_encodings_are_not_guessed(read, name, encoding):
    with pytest.raises(CudavisionError, match="is not UTF-8 text"):
        read(f"{name},{DOOR}", encoding)


@pytest.mark.parametrize(
    "text",
    [
        f"{DOOR}\n{CLIP}\n",
        f'\n  {DOOR}  \r\n\r\n"{CLIP}"',
        f"#EXTM3U\n#EXTINF:-1,Door\n{DOOR}\n./{CLIP}\n{CLIP}\n",
        f"uri\n{DOOR}\n{CLIP}\n",
        f"uri,,\n{DOOR},,\n{CLIP},,\n",
        f"name,uri\n,{DOOR}\n,{CLIP}\n",
        f",path\n0,{DOOR}\n1,{CLIP}\n",
        f"url,seconds\n{DOOR},60\n{CLIP},7.5\n",
        f"url,password\n{DOOR},Secret\n{CLIP},Other\n",
        f"uri,floor,owner\n{DOOR},1,a\n{CLIP},2,b\n",
    ],
)
def test_lists_without_names(read, text):
    assert read(text) == [("rtsp://10.0.0.1:554/main", DOOR), (CLIP, CLIP)]


@pytest.mark.parametrize(
    "line",
    [
        "a,b;c.mp4",
        "plain",
        "absent",
        "archive/video_one",
        "rtsp://user:pa,ss;55@host/main",
        "rtsp://host/main;stream=1",
        "rtsp://host/play?a=1,2&b=3",
    ],
)
def test_a_line_that_is_one_source(read, line):
    assert [address for _, address in read(f"{line}\n{CLIP}")] == [line, CLIP]


@pytest.mark.parametrize("name", ["#1 Gate", "Вход", "→_→1", "R&D", "a;b", "Camera B"])
@pytest.mark.parametrize("form", ["name,uri\n{0},{1}", "{1},{0}", "{1}\t{0}"])
def test_names(read, name, form):
    assert read(form.format(name, CLIP if ";" in name else DOOR))[0][0] == name


@pytest.mark.parametrize(
    "above",
    ["gate,10.0.0.11/stream1", "gate,rtsp:/host/a", "name,uri\ngate,n/a\nCamera B,offline"],
)
def test_a_mistyped_first_source_is_not_taken_for_headings(read, above):
    assert len(read(f"{above}\nyard,{DOOR}")) == 1 + len(
        above.removeprefix("name,uri\n").split("\n")
    )


def test_a_path_may_start_from_the_working_folder_or_home(read, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "lists"))
    assert read(f"lists/{CLIP}\n~/plain") == [(CLIP, CLIP), ("plain", "plain")]


def test_the_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(f"a,{DOOR}".encode())))
    assert [source.stream_id for source in read_sources(Path("-"))] == ["a"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "lists no source"),
        ("name,uri\n", "lists no source"),
        ("\ufeff", "lists no source"),
        ("PK\3\4\0\0\0", "is not UTF-8 text"),
        (
            f"a,{DOOR}\n\nA,{CLIP}",
            "line 3: Its results would go into a.jsonl, with those of line 1",
        ),
        ("rtsp://h/a?token=pa55\nrtsp://h/a?token=other", "line 2: Its results would go into"),
        (f"name,uri\na,{DOOR}\nb,", 'line 3: It has nothing under "uri"'),
        (f"name,uri\na,{DOOR},more", "line 2: It has more cells"),
        (f'name,uri\na,"{DOOR}\nb,{CLIP}', "line 2: A quotation mark is not closed"),
        (f"a,{DOOR},lobby", "line 1: It is not just a source and a name"),
        (f"{DOOR},{DOOR}2", "line 1: It is not just a source and a name"),
        (f"{DOOR} {DOOR}2", "line 1: Put"),
        (f"{DOOR} door", "line 1: Put"),
        (f"door {DOOR}", "line 1: Put a comma"),
        (f"left,right\n{DOOR},{DOOR}2", "line 1: It is unclear which column"),
        (DOOR.removeprefix("rtsp://"), "line 1: It is no file, and seems to hold a password"),
        (f'name,uri,notes\na,{DOOR},"pole\nb,{DOOR}2,6" pole', "line 2: A quotation mark"),
        ("uri,name\nrtsp://admin:pa,pa55@host/s", "line 2: Quote its URI"),
        (f"name,uri\na,{DOOR};{DOOR}2", "line 2: Put a comma"),
        ("a,cam/user=admin&password=pa55", "line 1: It is no file, and seems to hold a password"),
        ("udp://host:9000", "line 1: It is a live stream"),
        (f"{'n' * 300},{DOOR}", "line 1: Its name is"),
        ("x" * 20000, "line 1: It is over 16384"),
    ],
    ids=lambda value: value[:40],
)
def test_errors_name_the_line_and_no_password(read, text, cause):
    with pytest.raises(CudavisionError, match=cause) as raised:
        read(text)
    assert "pa55" not in str(raised.value)


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "video.mp4").open("wb") as file:
        file.truncate(listing.MOST_BYTES + 1)
    with pytest.raises(CudavisionError, match="is over 64 MiB"):
        read_sources(tmp_path / "video.mp4")


def test_results_keep_their_names_between_releases_lists_and_passwords(tmp_path):
    def names(*lines):
        (tmp_path / "list").write_text("\n".join(lines))
        return [source.file_name for source in read_sources(tmp_path / "list")]

    expected = ["clip-680b28672d70.jsonl", "10.0.0.1-554-main-988af68e2f05.jsonl"]
    assert names("/archive/a/clip.mp4", DOOR) == expected
    longer = names("/archive/b/clip.mp4", "/archive/a/../a/clip.mp4", DOOR.replace("pa55", "new"))
    assert longer[1:] == expected
    assert longer[0] not in expected


def test_no_two_names_share_a_file_or_leave_the_folder():
    draw = random.Random(0)
    names = {"".join(draw.choices("./%2F\\a\n", k=draw.randint(1, 6))) for _ in range(5000)}
    files = {file_name_of(name) for name in names}
    assert len(files) == len(names)
    assert all(Path(name).name == name and not name.startswith(".") for name in files)
