"""Starts or joins Ray, and asks it for workers."""

import logging
import os
import re
import signal
import socket
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

from cudavision.errors import CudavisionError, first_line
from cudavision.files import as_text
from cudavision.fleet.worker import Worker

LOOPBACK = "127.0.0.1"
# One thread feeds the model, and beyond this many cores it leaves them idle.
MOST_CORES_OF_A_WORKER = 8
LEAST_OBJECT_STORE_BYTES = 128 << 20


def import_ray(on_loopback: bool) -> Any:
    """Ray reads these settings as it is imported."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_IGNORE_UNHANDLED_ERRORS"] = "1"  # those of calls to a lost worker
    os.environ["RAY_COLOR_PREFIX"] = "0"  # as its lines go to a file
    if on_loopback:
        # On Linux too, without this Ray swaps 127.0.0.1 for the machine's outside address.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        # Or any other work on the machine would come before the cameras.
        os.environ.setdefault("RAY_worker_niceness", "0")
    import ray

    return ray


@contextmanager
def without_dashboard_process() -> Iterator[None]:
    """With the dashboard and usage reports off, Ray still starts that process, which then asks the
    metadata addresses of three clouds where it is. There is no setting against it."""
    with mock.patch("ray._private.node.Node.start_api_server"):
        yield


@contextmanager
def without_users_names() -> Iterator[None]:
    """Ray records the command line and the working folder, and fails unless they are UTF-8."""
    folder = str(Path.cwd())
    with (
        mock.patch("ray._private.utils.get_entrypoint_name", return_value="cudavision fleet"),
        chdir(folder if as_text(folder) == folder else "/"),
    ):
        yield


def check_metrics_port(port: int) -> None:
    """Ray would wait for it for long, and then name another cause."""
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise CudavisionError(
            f"--metrics-port {port} cannot be used ({os.strerror(error.errno or 0)}). Give "
            "another, or leave it out. A fleet that was killed may hold its port for a while."
        ) from error


@contextmanager
def printing_to_log() -> Iterator[None]:
    """Ray prints its warnings and its workers' tracebacks, and no setting stops all of them."""
    descriptor, path = tempfile.mkstemp(prefix="cudavision-fleet-", suffix=".log")
    print(f"Log: {path}", flush=True)
    with (
        os.fdopen(descriptor, "w", buffering=1, errors="backslashreplace") as log,
        redirect_stdout(log),
        redirect_stderr(log),
    ):
        yield


def start_local(ray: Any, metrics_port: int | None, shipped_bytes: int) -> None:
    # Ray's token still guards all else, and the metrics are served on the loopback alone.
    os.environ.setdefault("RAY_AUTH_SKIP_METRICS", "1")
    with without_dashboard_process():
        ray.init(
            "local",
            _node_ip_address=LOOPBACK,
            include_dashboard=False,
            object_store_memory=LEAST_OBJECT_STORE_BYTES + 2 * shipped_bytes,
            _metrics_export_port=metrics_port,
            logging_level=logging.ERROR,
        )


@contextmanager
def connected(address: str | None, metrics_port: int | None, shipped_bytes: int) -> Iterator[Any]:
    """Until it ends, whatever is printed goes to the log."""
    ray = import_ray(on_loopback=not address or bool(re.match(r"(127\.|localhost:)", address)))
    on_sigterm = signal.getsignal(signal.SIGTERM)  # which Ray and asyncio replace
    problem = f"No Ray cluster can be joined at {address}" if address else "Ray does not start"
    with printing_to_log():
        try:
            with without_users_names():
                if address:
                    ray.init(address, logging_level=logging.ERROR)
                else:
                    start_local(ray, metrics_port, shipped_bytes)
            problem = "The fleet has failed"
            yield ray
        except SystemExit as error:  # how Ray takes SIGTERM
            raise KeyboardInterrupt from error
        except CudavisionError:
            raise
        except Exception as error:  # Ray raises errors of many kinds
            traceback.print_exc()
            raise CudavisionError(f"{problem} ({first_line(error)}). See the log.") from error
        finally:
            signal.signal(signal.SIGTERM, on_sigterm)
            ray.shutdown()


@dataclass(frozen=True)
class Staff:
    workers: int
    backend: str
    cores: float  # of each

    def hire(self, ray: Any, streams: int) -> list[Any]:
        """Ray places them, and restarts one that dies wherever there is room."""
        actor = ray.remote(
            num_cpus=self.cores,
            num_gpus=int(self.backend == "cuda"),
            max_restarts=-1,
            # Each stream holds a thread. Those that are being stopped may still hold theirs.
            max_concurrency=2 * streams + 4,
            scheduling_strategy="SPREAD",
        )(Worker)
        return [actor.remote() for _ in range(self.workers)]


def staff_for(nodes: list[dict[str, float]], device: str | None, workers: int | None) -> Staff:
    """`nodes` has the resources of each. Workers beyond them wait until the cluster has grown."""
    gpus = int(sum(node.get("GPU", 0) for node in nodes))
    if device == "cuda" or (gpus and not device):
        if not gpus and not workers:
            raise CudavisionError(
                "Ray has no GPU. Give --device cpu, or --workers to wait for some."
            )
        # It books no core, so that a node with few cannot leave a GPU idle.
        return Staff(workers or gpus, "cuda", 0)
    sizes = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
    if not sizes and not workers:
        raise CudavisionError("Ray has no node that takes work. Give --workers to wait for some.")
    cores = min([MOST_CORES_OF_A_WORKER, *sizes])
    while workers and cores > 1 and sizes and sum(size // cores for size in sizes) < workers:
        cores -= 1
    return Staff(workers or sum(size // cores for size in sizes), "cpu", cores)
