"""Cameras on 127.0.0.1 that behave as a test wants, and note what they are asked."""

import base64
import hashlib
import io
import re
import select
import socket
import socketserver
import ssl
import struct
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from itertools import count

from PIL import Image

from support.rtsp import PASSWORD

MD5 = 'Digest realm="cam", nonce="n1"'
SHA256 = 'Digest realm="cam", nonce="n2", algorithm=SHA-256'
BASIC = 'Basic realm="cam"'
SIDE = 16
# In SDP. Raw video needs no encoder here, and no decoder there.
RAW = (
    "m=video 0 RTP/AVP 96\r\na=rtpmap:96 RAW/90000\r\n"
    f"a=fmtp:96 sampling=RGB; width={SIDE}; height={SIDE}; depth=8\r\n"
)
UNKNOWN = "m=video 0 RTP/AVP 97\r\na=rtpmap:97 X-VENDOR/90000\r\n"
SOUND = "m=audio 0 RTP/AVP 8\r\n"


def md5(*parts):
    return hashlib.md5(":".join(parts).encode()).hexdigest()


def picture(kind, color="red"):
    Image.new("RGB", (64, 48), color).save(file := io.BytesIO(), kind)
    return file.getvalue()


class StandIn(socketserver.ThreadingTCPServer):
    """With `challenges` it wants the user viewer. `tls` has the files of a certificate and key."""

    allow_reuse_address = daemon_threads = True

    def __init__(self, handler, port=0, challenges=(), tls=None, refusal=401):
        super().__init__(("127.0.0.1", port), handler)
        self.challenges, self.refusal, self.tls = challenges, refusal, tls
        self.host = f"127.0.0.1:{self.server_address[1]}"
        self.requests, self.wrong_logins, self.clients = [], 0, []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self.hang_up()

    def finish_request(self, request, client_address):
        with suppress(OSError):  # clients leave when they like
            if self.tls:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(*self.tls)
                request = context.wrap_socket(request, server_side=True)
            self.clients.append(request)
            with request:
                super().finish_request(request, client_address)

    def hang_up(self):
        while self.clients:
            with suppress(OSError):
                socket.socket.shutdown(self.clients.pop(), socket.SHUT_RDWR)

    def status_for(self, method, login):
        """Of the right digests, it knows only those that are made with MD5."""
        if not self.challenges:
            return 200
        if not login:
            return 401
        fields = dict(re.findall(r'(\w+)="([^"]*)"', login))
        digest = md5(md5("viewer", "cam", PASSWORD), "n1", md5(method, fields.get("uri", "")))
        basic = base64.b64encode(f"viewer:{PASSWORD}".encode()).decode()
        if login == f"Basic {basic}" or fields.get("response") == digest:
            return 200
        self.wrong_logins += 1
        return self.refusal


class RtspHandler(socketserver.StreamRequestHandler):
    rbufsize = 0  # or select would miss what is buffered

    def handle(self):
        is_playing = False
        for number in count():
            while not is_playing or select.select([self.request], [], [], 1 / 30)[0]:
                if not (first := self.rfile.read(1)):
                    return
                if first == b"$":
                    self.rfile.read(struct.unpack(">BH", self.rfile.read(3))[1])
                else:
                    is_playing |= self.answer(first) == "PLAY"
            self.send_frame(number)

    def answer(self, first):
        method, uri, _ = (first + self.rfile.readline()).decode().split()
        lines = iter(lambda: self.rfile.readline().decode().strip(), "")
        headers = dict(line.split(": ", 1) for line in lines)
        self.server.requests.append((method, uri, headers.get("Session")))
        status = self.server.status_for(method, headers.get("Authorization"))
        reply, body = [f"CSeq: {headers['CSeq']}"], ""
        if status != 200:
            reply += [f"WWW-Authenticate: {each}" for each in self.server.challenges]
        elif method == "OPTIONS":
            reply += ["Public: OPTIONS, DESCRIBE, SETUP, PLAY, TEARDOWN, GET_PARAMETER"]
        elif method == "DESCRIBE":
            body = "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\n" + "".join(
                f"{track}a=control:track{index}\r\n"
                for index, track in enumerate(self.server.tracks)
            )
            reply += ["Content-Type: application/sdp", f"Content-Base: {uri}/"]
        elif method == "SETUP":
            reply += [f"Transport: {headers['Transport']}", "Session: 7;timeout=2"]
        head = [f"RTSP/1.0 {status} -", *reply, f"Content-Length: {len(body)}", "", body]
        self.wfile.write("\r\n".join(head).encode())
        return method if status == 200 else None

    def send_frame(self, number):
        """Red, as RFC 4175 has it."""
        packet = struct.pack(">BBHIIH", 0x80, 0x80 | 96, number, number * 3000, 1, 0)
        for row in range(SIDE):
            packet += struct.pack(">HHH", 3 * SIDE, row, 0x8000 * (row < SIDE - 1))
        packet += b"\xff\0\0" * SIDE**2
        self.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)


class RtspCamera(StandIn):
    def __init__(self, tracks=(RAW,), **options):
        super().__init__(RtspHandler, **options)
        self.tracks = tracks

    def uri(self, password=PASSWORD):
        login = f"viewer:{password}@" if self.challenges else ""
        return f"rtsp{'s' * bool(self.tls)}://{login}{self.host}/cam"


class HttpHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.requests.append(path)
        status = self.server.status_for("GET", self.headers["Authorization"])
        content = self.server.files.get(path)
        self.send_response(404 if status == 200 and content is None else status)
        if status != 200 or content is None:
            for challenge in self.server.challenges:
                self.send_header("WWW-Authenticate", challenge)
            content = b""
        if callable(content):
            content(self)
        else:
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content)


def mjpeg_part(jpeg=None, has_length=True):
    jpeg = jpeg or picture("JPEG")
    length = f"Content-Length: {len(jpeg)}\r\n" * has_length
    return f"--frame\r\nContent-Type: image/jpeg\r\n{length}\r\n".encode() + jpeg + b"\r\n"


def live_mjpeg(part=None, content_type="multipart/x-mixed-replace; boundary=frame"):
    part = part or mjpeg_part()

    def send(handler):
        handler.send_header("Content-Type", content_type)
        handler.end_headers()
        while True:
            handler.wfile.write(part)
            time.sleep(1 / 30)

    return send


def without_length(content):
    def send(handler):
        handler.end_headers()
        handler.wfile.write(content)

    return send


class WebServer(StandIn):
    """`files` has the bytes for each path, or a function that sends them."""

    def __init__(self, files, **options):
        super().__init__(HttpHandler, **options)
        self.files = files

    def uri(self, path, password=PASSWORD):
        login = f"viewer:{password}@" if self.challenges else ""
        return f"http{'s' * bool(self.tls)}://{login}{self.host}{path}"
