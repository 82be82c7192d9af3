"""One run of `cudavision fleet`."""

import asyncio
import hashlib
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cudavision.errors import CudavisionError
from cudavision.fleet.cluster import LOOPBACK, Staff, check_metrics_port, connected, staff_for
from cudavision.fleet.dispatch import Dispatcher, Limits
from cudavision.fleet.progress import Progress
from cudavision.fleet.results import open_results
from cudavision.fleet.sources import read_sources
from cudavision.fleet.streams import Recipe
from cudavision.fleet.worker import Job, ShippedFile
from cudavision.plugins import plugin_path

# Enough to fill a GPU's batches. A CPU is busy with few.
FILES_AT_ONCE = {"cuda": 32, "cpu": 4}
MOST_SHIPPED_BYTES = 4 << 30


@dataclass(frozen=True, kw_only=True)
class Options:
    sources: Path
    model: Path
    labels: Path | None
    out: Path
    address: str | None
    device: str | None
    workers: int | None
    cameras_per_worker: int | None
    files_per_worker: int | None
    metrics_port: int | None


def ship(path: Path) -> ShippedFile:
    if not path.is_file() or path.stat().st_size > MOST_SHIPPED_BYTES:
        raise CudavisionError(
            f"There is no file {path}, or it is over {MOST_SHIPPED_BYTES >> 30} GiB."
        )
    return ShippedFile(path, path.read_bytes())


def limits_for(options: Options, staff: Staff, cameras: int) -> Limits:
    share = math.ceil(cameras / staff.workers)
    # By default, there is room for all even with half of the workers lost.
    most_cameras = options.cameras_per_worker or min(2 * share, cameras)
    if most_cameras < share:
        raise CudavisionError(
            f"{cameras} cameras do not fit on {staff.workers} workers with {most_cameras} each. "
            "Add workers, or raise --cameras-per-worker."
        )
    return Limits(most_cameras, options.files_per_worker or FILES_AT_ONCE[staff.backend])


def staff_of(ray: Any, options: Options, progress: Progress) -> Staff:
    nodes = [node for node in ray.nodes() if node["Alive"]]
    staff = staff_for([node["Resources"] for node in nodes], options.device, options.workers)
    progress.tell(
        f"Workers: {staff.workers}, on {'GPUs' if staff.backend == 'cuda' else 'the CPU'}"
    )
    if not options.address:
        own = nodes[0]["Resources"]
        if staff.workers > own.get("GPU" if staff.backend == "cuda" else "CPU", 0):
            raise CudavisionError("This machine has too few GPUs or cores. Leave out --workers.")
        progress.tell(f"Metrics: http://{LOOPBACK}:{nodes[0]['MetricsExportPort']}/metrics")
    return staff


def run_fleet(options: Options, recipe: Recipe) -> None:
    if options.address and options.metrics_port:
        raise CudavisionError(
            "--metrics-port is for a local Ray. A cluster's nodes have their own."
        )
    if options.metrics_port:
        check_metrics_port(options.metrics_port)
    plugin_path()  # if they are missing, this says so before Ray starts
    sources = read_sources(options.sources)
    model = ship(options.model)
    labels = ship(options.labels) if options.labels else None
    with open_results(options.out) as results:
        # A camera's results go on through changes of model, and each line has its time.
        if files := [source for source in sources if not source.is_camera]:
            digests = {
                name: file and hashlib.sha256(file.content).hexdigest()
                for name, file in {"model": model, "labels": labels}.items()
            }
            settings = {name.replace("_", "-"): value for name, value in asdict(recipe).items()}
            results.record(digests | settings, files)
        waiting = [source for source in sources if not results.is_finished(source)]
        progress = Progress(waiting, skipped=len(sources) - len(waiting))
        if waiting:
            with connected(options.address, options.metrics_port, len(model.content)) as ray:
                staff = staff_of(ray, options, progress)
                limits = limits_for(options, staff, len(progress.cameras))
                job = ray.put(Job(recipe, model, labels, staff.backend, results, Path.cwd()))
                workers = staff.hire(ray, limits.cameras + limits.files)
                asyncio.run(Dispatcher(ray, workers, job, limits, progress).run(waiting))
    failures = progress.finish()
    if progress.files_left:
        print("The same command goes on with the unfinished files.")
        raise KeyboardInterrupt
    if failures:
        raise CudavisionError(f"{failures} of {len(sources)} sources failed.")
