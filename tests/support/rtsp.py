"""A real server of RTSP, RTMP, HLS and SRT on 127.0.0.1, and the video that it serves."""

import json
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import quote

import pytest

from support.machine import ROOT
from support.pipelines import Pipeline

PASSWORD = "s3cr@t#(x)"
H264 = "x264enc tune=zerolatency speed-preset=ultrafast key-int-max=10"
# As JPEG is. videoconvert changes a range only on its way from RGB.
TO_FULL_RANGE = (
    "videoconvert ! video/x-raw,format=RGB ! videoconvert "
    "! video/x-raw,format=I420,colorimetry=(string)1:4:0:0"
)
# A payload type, its name in SDP, and what makes packets of raw video.
CODECS = {
    "h264": (96, "H264", f"{H264} ! rtph264pay config-interval=-1"),
    "h265": (96, "H265", "rtph265pay config-interval=-1"),
    "mjpeg": (26, "JPEG", f"{TO_FULL_RANGE} ! jpegenc ! rtpjpegpay"),
}

needs_server = pytest.mark.skipif(not shutil.which("mediamtx"), reason="mediamtx is not installed")


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=20):
    """Returns how long that took."""
    start, spent = time.monotonic(), time.thread_time()
    while not condition():
        assert time.monotonic() - start < seconds, "it never happened"
        # A costly condition is asked less often, so that waiting leaves the cores to others.
        time.sleep(min(0.02 + 20 * (time.thread_time() - spent), 0.2))
        spent = time.thread_time()
    return time.monotonic() - start


class Server:
    """Serves red video at /cam, which a pipeline of ours sends it by RTP."""

    def __init__(
        self, folder, codec="h264", transports=("tcp",), audio=False, login=False, also=None
    ):
        """`also` is one more protocol to serve, whose address is then `uri`."""
        self.port, self.feed_port = free_port(), free_port(socket.SOCK_DGRAM)
        self.codec, self.audio, self.process, self.feed = codec, audio, None, None
        self.address = f"127.0.0.1:{self.port}/cam"
        self.uri = f"rtsp://{f'viewer:{quote(PASSWORD)}@' if login else ''}{self.address}"
        payload, name, _ = CODECS[codec]
        media = ["m=audio 0 RTP/AVP 8", "a=rtpmap:8 PCMA/8000"] * audio
        media += [f"m=video 0 RTP/AVP {payload}", f"a=rtpmap:{payload} {name}/90000"]
        media += ["a=fmtp:96 packetization-mode=1"] * (codec == "h264")
        sdp = ["v=0", "o=- 0 0 IN IP4 127.0.0.1", "s=-", "c=IN IP4 127.0.0.1", "t=0 0", *media]
        rtp_port = 20000 + self.port % 5000 * 2
        user = {"user": "viewer", "pass": PASSWORD} if login else {"user": "any"}
        # By default it opens five protocols on every interface.
        settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt", "api", "metrics"], False) | {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtpAddress": f"127.0.0.1:{rtp_port}",
            "rtcpAddress": f"127.0.0.1:{rtp_port + 1}",
            "rtspTransports": list(transports),
            "authInternalUsers": [{**user, "permissions": [{"action": "read"}]}],
            "paths": {
                "cam": {
                    "source": f"udp+rtp://127.0.0.1:{self.feed_port}",
                    "rtpSDP": "\n".join([*sdp, ""]),
                },
                "offline": {},
            },
        }
        if also:
            host = (
                f"127.0.0.1:{free_port(socket.SOCK_DGRAM if also == 'srt' else socket.SOCK_STREAM)}"
            )
            settings |= {also: True, f"{also}Address": host, "hlsAlwaysRemux": True}
            settings["hlsSegmentDuration"] = "300ms"
            self.uri = {
                "rtmp": f"rtmp://{host}/cam",
                "hls": f"http://{host}/cam/index.m3u8",
                "srt": f"srt://{host}?streamid=read:cam",
            }[also]
        self.settings = Path(folder, f"mediamtx-{self.port}.yml")
        self.settings.write_text(json.dumps(settings))
        self.log = self.settings.with_suffix(".log")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        if self.feed:
            self.feed.raw.stop()

    def send(self, width=320, height=240, rate=30, source="pattern=red", encoder=""):
        """`source` and `encoder` are properties of videotestsrc and x264enc."""
        if self.feed:
            self.feed.raw.stop()
        video = (
            f"filesrc location={ROOT}/tests/fixtures/red-h265.mkv ! matroskademux ! h265parse"
            if self.codec == "h265"
            else f"videotestsrc is-live=true {source} "
            f"! video/x-raw,format=I420,width={width},height={height},framerate={rate}/1"
        )
        sink = f"udpsink host=127.0.0.1 port={self.feed_port} bind-address=127.0.0.1"
        silence = "fakesrc sizetype=fixed sizemax=160 filltype=zero datarate=8000 format=time"
        sound = f"{silence} ! audio/x-alaw,rate=8000,channels=1 ! rtppcmapay ! {sink}"
        packets = CODECS[self.codec][2].replace(H264, f"{H264} {encoder}")
        self.feed = Pipeline(f"{video} ! {packets} ! {sink} {sound * self.audio}")
        self.feed.raw.play()

    def start(self):
        if not self.feed:
            self.send()
        with self.log.open("w") as log:
            self.process = subprocess.Popen(["mediamtx", self.settings], stdout=log, stderr=log)
        wait_until(lambda: self.process.poll() is not None or " track" in self.log.read_text())
        assert self.process.poll() is None, self.log.read_text()
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)
