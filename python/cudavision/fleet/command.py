"""One run of `cudavision fleet`."""

import asyncio
import math
import re
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cudavision.errors import CudavisionError
from cudavision.fleet.checks import check_elements
from cudavision.fleet.cluster import LOOPBACK, Staff, check_metrics_port, connected, staff_for
from cudavision.fleet.dispatch import Dispatcher, Limits
from cudavision.fleet.layout import Layout, Recipe
from cudavision.fleet.plan import MODELS, SHIPPED
from cudavision.fleet.progress import Progress
from cudavision.fleet.record import keep_record
from cudavision.fleet.results import open_results
from cudavision.fleet.sources import Source, read_sources
from cudavision.fleet.worker import Job, ShippedFile

# Enough to fill a GPU's batches. A CPU is busy with few.
FILES_AT_ONCE = {"cuda": 32, "cpu": 4}
MOST_SHIPPED_BYTES = 4 << 30


@dataclass(frozen=True, kw_only=True)
class Options:
    sources: Path
    out: Path | None
    address: str | None
    device: str | None
    workers: int | None
    cameras_per_worker: int | None
    files_per_worker: int | None
    metrics_port: int | None


def files_to_ship(layout: Layout, sources: list[Source]) -> list[ShippedFile]:
    settings = {*layout.settings, *(each for source in sources for each in source.settings)}
    paths = {
        value
        for place, name, value in settings
        if value and name in SHIPPED and layout.parts[place].kind() in MODELS
    }
    if sum(Path(path).stat().st_size for path in paths) > MOST_SHIPPED_BYTES:
        raise CudavisionError(f"The models and labels are over {MOST_SHIPPED_BYTES >> 30} GiB.")
    return [ShippedFile(path, Path(path).read_bytes()) for path in paths]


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


def check_options(options: Options) -> None:
    if re.match("(mqtt|http)s?:/", str(options.out), re.IGNORECASE):
        raise CudavisionError("--out is a folder. Give a broker or a webhook as --send.")
    if options.address and options.metrics_port:
        raise CudavisionError(
            "--metrics-port is for a local Ray. A cluster's nodes have their own."
        )
    if options.metrics_port:
        check_metrics_port(options.metrics_port)


def run_fleet(options: Options, recipe: Recipe) -> None:
    check_options(options)
    layout = Layout(recipe, writes_files=bool(options.out), is_on_cluster=bool(options.address))
    if kinds := sorted({each.kind for each in layout.absent.values()}):
        print(f"This machine has no {', '.join(kinds)}, which the workers will check.")
    sources = read_sources(options.sources, layout, options.out)
    files = files_to_ship(layout, sources)
    check_elements(layout, sources, options.sources)
    with open_results(options.out) if options.out else nullcontext() as results:
        for warning in keep_record(results, layout, sources) if results else []:
            print(f"Warning: {warning}", file=sys.stderr)
        waiting = [source for source in sources if not (results and results.is_finished(source))]
        progress = Progress(waiting, skipped=len(sources) - len(waiting))
        if waiting:
            size = sum(len(file.content) for file in files)
            with connected(options.address, options.metrics_port, size) as ray:
                staff = staff_of(ray, options, progress)
                limits = limits_for(options, staff, len(progress.cameras))
                job = ray.put(Job(layout.plan(), files, staff.backend, results, Path.cwd()))
                workers = staff.hire(ray, limits.cameras + limits.files)
                asyncio.run(Dispatcher(ray, workers, job, limits, progress).run(waiting))
    failures = progress.finish()
    if progress.files_left:
        if results:
            print("The same command goes on with the unfinished files.")
        raise KeyboardInterrupt
    if failures:
        raise CudavisionError(f"{failures} of {len(sources)} sources failed.")
