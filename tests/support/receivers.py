"""A real MQTT broker and a webhook on 127.0.0.1, for cudareport to send to."""

import functools
import getpass
import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.commands import run
from support.frames import Box
from support.models import flat_rgb
from support.pipelines import Pipeline, error_of
from support.rtsp import free_port, wait_until

PASSWORD = "pa/ss#w@rd"
MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:{sys.prefix}/sbin:/usr/sbin")


@functools.cache
def is_built_with(scheme):
    return "This build" not in error_of(f"cudareport location={scheme}://")


def need_scheme(scheme):
    if not is_built_with(scheme):
        pytest.skip(f"cudareport was built without {scheme.upper()}")


def clear_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def make_certificates(folder):
    """The issued one is for 127.0.0.1. The stray has the same authority, and the own has none."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    issued = f"-CA {folder}/authority.pem -CAkey {folder}/authority.key -addext subjectAltName="
    kinds = {
        "own": "",
        "authority": "",
        "issued": f"{issued}IP:127.0.0.1",
        "stray": f"{issued}DNS:a",
    }
    for name, options in kinds.items():
        # In two steps, as OpenSSL 3.0 crashes on -newkey beside -CA.
        for line in [
            f"genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256 -out {name}.key",
            f"req -new -x509 -key {name}.key -subj /CN={name} -out {name}.pem {options}",
        ]:
            assert run("openssl", *line.split(), cwd=folder).returncode == 0
    return {name: (folder / f"{name}.pem", folder / f"{name}.key") for name in kinds}


class Reporting(Pipeline):
    """A cudareport that gets frames with boxes, and whose warnings are kept."""

    def __init__(self, location, options="", before="identity"):
        around = Pipeline.around(f'{before} ! cudareport name=r location="{location}" {options}')
        vars(self).update(vars(around))
        self.warnings = []

    def show(self, *labels):
        """Passes one frame for each."""
        for label in labels:
            self.process(flat_rgb(0, regions=[Box(1, 2, 3, 4, label)]))

    def warning_with(self, words):
        def found():
            self.warnings += self.take("warning")
            return [text for text in self.warnings if words in text]

        wait_until(found)
        return found()[0]

    def end(self):
        self.raw.end("in")
        self.finish()
        self.warnings += self.take("warning")


class Broker:
    """It keeps what is published for one reader, also across a restart."""

    def __init__(self, folder, *settings, certificate=None, login=False):
        need_scheme("mqtt")
        if not MOSQUITTO or not shutil.which("mosquitto_sub"):
            pytest.skip("mosquitto is not installed")
        self.folder, self.port, self.reader_port = folder, free_port(), free_port()
        self.address = f"{'mqtts' if certificate else 'mqtt'}://127.0.0.1:{self.port}"
        lines = [f"user {getpass.getuser()}", "max_queued_messages 0"]
        lines += ["persistence true", f"persistence_location {folder}/", "set_tcp_nodelay true"]
        lines += [f"listener {port} 127.0.0.1" for port in [self.reader_port, self.port]]
        if certificate:
            lines += [f"certfile {certificate[0]}", f"keyfile {certificate[1]}"]
        if login:
            run("mosquitto_passwd", "-c", "-b", folder / "passwords", "ann", PASSWORD)
        lines += [f"password_file {folder}/passwords" if login else "allow_anonymous true"]
        (folder / "mosquitto.conf").write_text("\n".join([*lines, *settings, ""]))

    def __enter__(self):
        self.start()
        self.subscribe("-E")
        self.process.send_signal(signal.SIGUSR1)  # which saves the subscription
        wait_until((self.folder / "mosquitto.db").exists)
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        log = self.folder / "mosquitto.log"
        with log.open("w") as output:
            command = [MOSQUITTO, "-c", self.folder / "mosquitto.conf"]
            self.process = subprocess.Popen(command, stdout=output, stderr=output)
        wait_until(lambda: " running" in log.read_text())

    def kill(self):
        self.process.kill()
        self.process.wait()

    def subscribe(self, *options):
        where = ["-h", "127.0.0.1", "-p", self.reader_port, "-u", "ann", "-P", PASSWORD]
        session = ["-c", "-i", "reader", "-t", "#", "-q", 1, "-W", 20]
        return run("mosquitto_sub", *where, *session, *options)

    def read(self, count):
        """The next lines, each with the topic and the QoS of its message."""
        messages = self.subscribe("-C", count, "-F", "%j").stdout.splitlines()
        return [
            json.loads(each["payload"]) | {"topic": each["topic"], "qos": each["qos"]}
            for each in map(json.loads, messages)
        ]


@dataclass
class Post:
    path: str
    headers: Message
    body: bytes

    @property
    def lines(self):
        assert self.body.endswith(b"\n")
        return [json.loads(line) for line in self.body.splitlines()]


class Webhook(ThreadingHTTPServer):
    """`answer(post)` gives a status, or that and its headers. `lines` has those that got a 200."""

    def __init__(self, answer=lambda post: 200, certificate=None):
        need_scheme("http")
        super().__init__(("127.0.0.1", 0), WebhookHandler)
        self.answer, self.posts, self.lines = answer, [], []
        self.address = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class WebhookHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        post = Post(self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append(post)
        answer = self.server.answer(post)
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        if status == 200:
            self.server.lines += post.lines
        self.send_response(status)
        for name, value in {"Content-Length": 2, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


def silent_server():
    """The system takes connections for it, and nothing ever answers."""
    return socket.create_server(("127.0.0.1", 0))
