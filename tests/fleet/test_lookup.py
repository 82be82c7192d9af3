"""Whatever `ls` and `find` list becomes a source."""

import os
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

from cudavision.errors import CudavisionError
from cudavision.fleet.sources import read_sources

pytestmark = [
    pytest.mark.torch,
    pytest.mark.skipif(not find_spec("bs4"), reason="beautifulsoup4 is not installed"),
]

# In Latin-1, Shift JIS and Windows-1251. The first two differ only in a byte that is no UTF-8.
BYTES = [b"caf\xe9.mp4", b"caf\xe8.mp4", b"\x93\x8c\x81\x41.mp4", b"\xe2\xf5\xee\xe4"]
SYNTAX = ["#b.mp4", "# b", "#", "sep=;", ",,", "name,uri", "uri", "a\tb", "a|b.mp4", "day:", "~"]
SPELLINGS = ["a.mp4", " a.mp4", "a.mp4 ", '"a.mp4"', "'a.mp4'", "A.mp4", "sub\\a.mp4", "%41?.mp4"]
TEXTS = ["münchen.mp4", "门\u2028.mp4", "\ufffd.mp4", "12:00@door.mp4", "key=1.mp4"]
NAMES = [os.fsdecode(name) for name in [*BYTES, *SYNTAX, *SPELLINGS, *TEXTS]]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return sorted(str(Path(name).absolute()) for name in names)


def listed_by(command):
    subprocess.run(f"{command} > list", shell=True, check=True)
    sources = read_sources(Path("list"))
    assert len({source.stream_id.encode() for source in sources}) == len(sources)
    return sorted(source.path for source in sources)


@pytest.mark.parametrize("command", ["ls", "ls -rp", "find", 'find "$PWD"', "find -print0"])
def test_all_names_together(command):
    Path("folder").mkdir()
    files = make(*NAMES)
    assert listed_by(command) == files


def test_each_name_alone():
    for name in NAMES:
        files = make(name)
        assert listed_by("ls") == files
        Path(name).unlink()


@pytest.mark.parametrize("command", ["ls -R", "ls . sub sub/#*", "find", "find * -type f"])
def test_subfolders(command, capsys):
    files = make("a.mp4", "sub/a.mp4", f"sub/{NAMES[0]}", "sub/#deep/a.mp4")
    assert listed_by(command) == files
    assert ("folder are left out" in capsys.readouterr().out) == ("-type" not in command)


def test_line_breaks_in_names_need_zeros_between_them():
    files = make("a\nb.mp4", "Icon\r")
    assert listed_by("find -print0") == files


def test_a_table_of_names_that_are_not_utf8():
    make(NAMES[0], "münchen.mp4")
    Path("list").write_bytes(b"name,path\n\xe9,caf\xe9.mp4\n" + "Tür,münchen.mp4".encode())
    found = {source.stream_id: Path(source.path).name for source in read_sources(Path("list"))}
    assert found == {"\\xe9": NAMES[0], "Tür": "münchen.mp4"}


def test_a_source_that_is_commented_out_stays_out():
    files = make("a.mp4", "b.mp4")
    assert listed_by("printf 'a.mp4\\n#b.mp4\\n# b.mp4'") == files[:1]


def test_a_file_that_has_gone_keeps_its_name():
    make(NAMES[0])
    assert listed_by(r"printf 'caf\351.mp4\ncaf\350.mp4'") == [
        str(Path(name).absolute()) for name in sorted(NAMES[:2])
    ]


def test_folders_alone_are_no_sources():
    make("sub/a.mp4")
    with pytest.raises(CudavisionError, match="lists no source"):
        listed_by("ls")
