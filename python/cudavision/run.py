"""`cudavision run`: takes a source through a chain, into a video and a file of results."""

import os
import re
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cudavision.batch import Batch
from cudavision.chain import Chain
from cudavision.containers import drop_torn_fragment
from cudavision.errors import CudavisionError
from cudavision.files import check_writable, overwriting
from cudavision.footage import Source, look_at, source_of
from cudavision.launch import command_for
from cudavision.messages import counted
from cudavision.player import Player, Progress, WriteError
from cudavision.recording import PHOTO_SECONDS, Plan, Target, plan_for, plan_without_file
from cudavision.signals import Signalled

RESULTS = "the-results"
# After this many seconds of video, the files that the outputs replace are given up.
SAFE_SECONDS = 3


@dataclass(frozen=True, kw_only=True)
class Options:
    output: Path | None = None
    results: str | None = None
    types: str | None = None
    no_sound: bool = False
    duration: float | None = None
    segment: float | None = None
    print_line: bool = False
    dry_run: bool = False


def run(source: str, chain: str, options: Options) -> None:
    with Player() as player, ExitStack() as files:
        Run(source_of(source), Chain(chain), options, player, files).do_all()


def files_of(chain: Chain) -> tuple[set[Path], set[Path]]:
    """Those that it reads, and those that it writes."""
    reads: set[Path] = set()
    writes: set[Path] = set()
    for element in chain.elements:
        is_writer = element.kind() == "cudareport" or element.kind().endswith("sink")
        for name in {"model", "labels", "location"} & {*element.properties()}:
            if path := file_at(os.fsdecode(element.get(name))):
                (writes if is_writer else reads).add(path)
    return reads, writes


def file_at(location: str | None) -> Path | None:
    """None for an address, a pipe or the standard output."""
    if not location or location == "-" or "://" in location or location.startswith("/dev/"):
        return None
    return None if Path(location).is_fifo() else Path(location)


class Run:
    def __init__(
        self, given: Source, chain: Chain, options: Options, player: Player, files: ExitStack
    ) -> None:
        if options.segment and not (given.is_camera and options.output):
            raise CudavisionError("--segment cuts a camera's video, so it needs a camera and -o.")
        self.chain, self.options, self.player = chain, options, player
        self.results = options.results
        if not self.results and (options.types or not (options.output or chain.has("cudareport"))):
            self.results = "-"
        reports = [each.get("location") for each in chain.elements if each.kind() == "cudareport"]
        prints_results = self.results in ("-", "/dev/stdout") or {b"", b"-"} & {*reports}
        self.summary = sys.stderr if prints_results else sys.stdout
        self.events: Counter[str] = Counter()

        reads, writes = files_of(chain)
        self.results_file = file_at(self.results)
        writes |= {self.results_file} if self.results_file else set()
        self.batch = Batch(given, options.output, reads, writes)
        self.give_up_old_results: Callable[[], None] = lambda: None
        if self.results_file:
            check_writable(self.results_file)
            # A camera's earlier results cannot be made again, so they are added to.
            if not given.is_camera and not options.dry_run:
                self.give_up_old_results = files.enter_context(overwriting(self.results_file))

    def do_all(self) -> None:
        try:
            self.batch.do(self.do)
        finally:
            if self.batch.folder and self.events:
                self.tell("In all:", self.events)

    def plan(self, source: Source, target: Target | None) -> Plan:
        chain = f"{self.chain} ! cudareport name={RESULTS}" if self.results else str(self.chain)
        footage = look_at(source) if target else None
        if self.options.duration and not (source.is_camera or (footage and footage.is_photo)):
            raise CudavisionError("--duration is for a camera, or for a video of a photo.")
        if target and footage:
            # Caps in the chain may ask the source for another size.
            caps = [each.get("caps") for each in self.chain.elements if each.kind() == "capsfilter"]
            fixes_size = not re.search(b"width|height", b"".join(caps))
            plan = plan_for(source, footage, chain, target, fixes_size)
        else:
            plan = plan_without_file(source, chain)
        if self.results:
            plan = plan.setting(RESULTS, location=self.results_file or self.results)
        return plan.setting(RESULTS, types=self.options.types) if self.options.types else plan

    def do(self, source: Source, output: Path | None) -> None:
        options = self.options
        target = None
        if output:
            target = Target(
                path=output,
                has_sound=not options.no_sound,
                segment=options.segment,
                photo_seconds=options.duration or PHOTO_SECONDS,
            )
        plan = self.plan(source, target)
        if options.print_line or options.dry_run:
            line = command_for(plan.line, plan.properties, "gst-launch-1.0 -e")
            print(line, file=sys.stdout if options.dry_run else self.summary, flush=True)
        if options.dry_run:
            return
        earlier = target.segments() if target and target.segment else {}
        events: Counter[str] = Counter()
        progress = self.play(plan, target, events)

        rate = progress.frames / progress.seconds
        done = f"{counted(progress.frames, 'frame')} at {rate:.1f} frames/s"
        if target and target.segment:
            new = [path for index, path in target.segments().items() if index not in earlier]
            done += f", written to {counted(len(new), 'segment')} from {new[0]} on"
        elif target:
            done += f", written to {target.path}"
        self.tell(f"{source.shown}: {done}", events)
        self.events += events
        if progress.signal and not source.is_camera:  # which is how a camera's video ends
            raise Signalled(progress.signal)

    def play(self, plan: Plan, target: Target | None, events: Counter[str]) -> Progress:
        with ExitStack() as files:
            replaced = [self.give_up_old_results]
            if target and not target.segment:
                replaced.append(files.enter_context(overwriting(target.path)))

            def give_up_old_files() -> None:
                while replaced:
                    replaced.pop()()

            def count(fields: dict[str, Any]) -> None:
                if "event" in fields and "zone" in fields:
                    what = fields.get("direction") or fields["event"]
                    events[f"{fields['zone']}: {fields.get('label')} {what}"] += 1

            try:
                progress = self.player.play(
                    plan,
                    plan.source.shown,
                    on_frame=lambda now: give_up_old_files() if now.played > SAFE_SECONDS else None,
                    on_message=count,
                    seconds=self.options.duration if plan.source.is_camera else None,
                )
            except WriteError as error:
                if not target:
                    raise
                if plan.is_fragmented:
                    drop_torn_fragment(target.latest_file())
                raise CudavisionError(f"Cannot write {target.path}: {error}") from error
            give_up_old_files()
        return progress

    def tell(self, heading: str, events: Counter[str]) -> None:
        lines = [f"  {count:6} {what}" for what, count in sorted(events.items())]
        print(heading, *lines, sep="\n", file=self.summary, flush=True)
