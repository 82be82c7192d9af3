"""A real Ray cluster on 127.0.0.1, and a `cudavision fleet` that runs beside the test."""

import json
import os
import re
import signal
import site
import subprocess
from contextlib import closing, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import pytest

from cudavision.fleet.cluster import LOOPBACK, import_ray, without_dashboard_process
from cudavision.fleet.layout import Layout, Recipe
from cudavision.fleet.streams import Streams

needs_ray = pytest.mark.skipif(not find_spec("ray"), reason="Ray is not installed")
# No process is started ahead of need.
RAY_SETTINGS = {"RAY_enable_worker_prestart": "0"}
# Ray makes its token in the home folder, so a fleet gets another, but for these.
FROM_HOME = {"PYTHONUSERBASE": site.getuserbase(), "XDG_CACHE_HOME": str(Path.home() / ".cache")}


def descendants(pid):
    children = []
    for task in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            children += map(int, task.read_text().split())
    return [each for child in children for each in [child, *descendants(child)]]


def workers_under(pid):
    def is_worker(process):
        with suppress(OSError):
            return Path(f"/proc/{process}/cmdline").read_bytes().startswith(b"ray::Worker")

    return [*filter(is_worker, descendants(pid))]


def open_files(pid):
    found = []
    for link in Path(f"/proc/{pid}/fd").glob("*"):
        with suppress(OSError):
            found.append(link.readlink())
    return found


class Node:
    def __init__(self, cluster):
        self.cluster = cluster
        self.raw = cluster.add_node(node_ip_address=LOOPBACK, include_dashboard=False, num_cpus=1)
        self.raylet = self.raw.all_processes["raylet"][0].process.pid

    def writes(self):
        return [path for worker in workers_under(self.raylet) for path in open_files(worker)]

    def kill(self):
        """All its processes at once, as when a machine loses power."""
        for pid in [self.raylet, *descendants(self.raylet)]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.cluster.remove_node(self.raw, allow_graceful=False)


@contextmanager
def two_nodes():
    """Gives the address, the head node and the other."""
    with mock.patch.dict(os.environ, RAY_SETTINGS, RAY_AUTH_MODE="disabled"):
        import_ray(on_loopback=True)
        from ray.cluster_utils import Cluster

        cluster = Cluster(enable_token_auth=False)
        try:
            with without_dashboard_process():
                nodes = Node(cluster), Node(cluster)
            yield cluster.address, *nodes
        finally:
            cluster.shutdown()


class Fleet:
    def __init__(self, folder, *arguments, cwd=None, program=("cudavision",)):
        self.log = Path(folder, "fleet.log")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*program, "fleet", *map(str, arguments)],
                stdout=log,
                stderr=log,
                cwd=cwd or folder,
                env={**FROM_HOME, **os.environ, **RAY_SETTINGS, "HOME": str(folder)},
            )

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.process.kill()
        if kind:
            print(self.printed)

    @property
    def printed(self):
        return self.log.read_text(errors="replace")

    @property
    def rays_log(self):
        return Path(re.search("^Log: (.*)", self.printed, re.MULTILINE)[1])

    def wait(self):
        return self.process.wait(400)

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.wait()


def streams_for(backend="cpu", **options):
    """A worker's pipelines, for the command's options."""
    return closing(Streams(Layout(Recipe(**options), writes_files=True).plan(), backend))


def lines_in(path):
    """A camera's last line may be on its way."""
    text = path.read_text() if path.exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]
