"""Which of a list's addresses the fleet takes for cameras."""

from importlib.util import find_spec

import pytest

from cudavision.fleet.sources import read_sources
from support.needs import need_element
from support.rtsp import free_port
from support.stand_in_cameras import BASIC, WebServer, live_mjpeg, picture

pytestmark = [
    pytest.mark.torch,
    pytest.mark.skipif(not find_spec("bs4"), reason="beautifulsoup4 is not installed"),
]
PLAYLIST = b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n0.ts\n"


def test_live_addresses_are_cameras_and_downloads_are_files(tmp_path):
    need_element("souphttpsrc")
    cameras = {"/video": live_mjpeg(), "/live.m3u8": PLAYLIST}
    files = {"/download": picture("PNG"), "/past.m3u8": PLAYLIST + b"#EXT-X-ENDLIST\n"}
    down = f"127.0.0.1:{free_port()}"
    with WebServer(cameras | files, challenges=[BASIC]) as server:
        wanted = {server.uri(path): path in cameras for path in [*cameras, *files, "/a.mp4"]}
        wanted |= {f"{scheme}://{down}/a/b": True for scheme in ["rtmp", "rtmps", "srt"]}
        wanted |= {f"http://{down}/{path}": True for path in ["", "video_feed", "a/index.m3u8"]}
        wanted |= {f"http://{down}/a/b": False, server.uri("/absent"): False}
        (tmp_path / "list").write_text("\n".join(wanted))
        sources = read_sources(tmp_path / "list")
    assert {source.uri: source.is_camera for source in sources} == wanted
    assert "/a.mp4" not in server.requests
    assert "s3cr" not in repr(sources)
