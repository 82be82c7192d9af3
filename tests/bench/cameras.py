"""RTSP cameras in a fleet worker: the time from a frame's arrival to its result, and the drops.

`python -m bench.cameras 64:300 144:120` measures 64 cameras for 300 s, and then 144 for 120 s.
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import harness
from bench.fleet import FRAME_RATE, OPTIONS, make_clip, repeat
from bench.streams import MEGABYTE, save_resnet
from cudavision.fleet.sources import Source
from support.fleets import streams_for
from support.pipelines import Pipeline
from support.rtsp import Server, wait_until

# A number of cameras, and the seconds for which they are measured. The numbers rise.
STEPS = [(64, 300), (144, 120)]
# The cameras of one server send their frames, and their key frames, at the same moments.
SERVERS = 8
SETTLING_SECONDS, LONGEST_START_SECONDS = 2, 60
# A frame that has no result by then counts as dropped.
PATIENCE_SECONDS = 1


def places_for(decoder):
    return {
        "leaving the jitter buffer": "rtpjitterbuffer.src",
        "entering the decoder": f"{decoder}.sink",
        "leaving the decoder": f"{decoder}.src",
        "entering the model's element": "cudaclassify.sink",
        "its result": "cudareport.src",
    }


def serve(server, clip):
    """The packets are paced, as a key frame would overflow the server's socket."""
    server.feed = Pipeline(
        f"filesrc location={clip} ! qtdemux ! h264parse ! clocksync "
        "! rtph264pay name=frames config-interval=-1 ! identity sleep-time=200 "
        f"! udpsink name=packets host=127.0.0.1 port={server.feed_port} bind-address=127.0.0.1 "
        "sync=false async=false",
        share_context=False,
    )
    for name in ["frames", "packets"]:
        server.feed.raw.watch(name, "sink")
    server.feed.raw.play()
    server.start()


def sending_times(server, start, end):
    """Of each frame's last packet, from about `start` to about `end`."""
    frames, packets = (
        np.array(server.feed.raw.passages(name, "sink")) for name in ["frames", "packets"]
    )
    times = packets[packets.searchsorted(frames[1:]) - 1]
    assert times[-1] > end, "a feed has stopped"
    # The first and the last follow a pause, so that no earlier frame is still on its way then.
    is_inside = (times >= start) & (times <= end)
    marks = np.flatnonzero(is_inside & (np.diff(times, prepend=0) > 0.9 / FRAME_RATE))
    return times[marks[0] : marks[-1] + 1]


class Span:
    """The frames that were sent between two times, but for each server's last."""

    def __init__(self, servers, start, end):
        """`servers` has the server of each camera."""
        self.sent = {server.port: sending_times(server, start, end) for server in set(servers)}
        self.frames = sum(len(self.sent[server.port]) - 1 for server in servers)

    def milliseconds(self, passages):
        """For each of these frames: from its sending to its arrival, and from then to passing."""
        before, after = [], []
        for port, sent in self.sent.items():
            _, arrival, passed = passages[passages[:, 0] == port].T
            is_own = (arrival >= sent[0]) & (arrival < sent[-1])
            arrival, passed = arrival[is_own], passed[is_own]
            before.append(arrival - sent[sent.searchsorted(arrival, "right") - 1])
            after.append(passed - arrival)
        return 1000 * np.concatenate(before), 1000 * np.concatenate(after)


def wait_for_all(streams, count):
    """Until each camera has given results, and has caught up."""
    started = set()

    def have_all_started():
        counts = streams.take_activity().counts
        started.update(each.source for each in counts if each.new["frames"])
        return len(started) == count

    wait_until(have_all_started, LONGEST_START_SECONDS)
    time.sleep(SETTLING_SECONDS)


def step_rows(streams, servers, seconds, arrivals, places):
    start, cpu_start = time.monotonic(), time.process_time()
    while (left := start + seconds - time.monotonic()) > 0:
        time.sleep(min(left, 1))
        streams.take_activity()  # as a worker does
    end = time.monotonic()
    cores = (time.process_time() - cpu_start) / (end - start)
    time.sleep(PATIENCE_SECONDS)
    span = Span(servers, start, end)
    for title, place in places.items():
        before, after = span.milliseconds(arrivals.take(place))
        yield f"median from arrival to {title}", np.median(after), "ms"
        yield f"99th percentile from arrival to {title}", np.percentile(after, 99), "ms"
    yield "longest from arrival to its result", after.max(), "ms"
    yield (
        "99th percentile from entering the server to its result",
        np.percentile(before + after, 99),
        "ms",
    )
    yield "frames sent", span.frames, "frames"
    yield "frames without a result", span.frames - len(after), "frames"
    yield "CPU", cores, "cores"


def rows_for(clip, model, steps, backend="cuda", decoder="nvh264dec"):
    length = sum(LONGEST_START_SECONDS + seconds + 10 for _, seconds in steps)
    long_clip, places = repeat(clip, length), places_for(decoder)
    arrivals = harness.Arrivals([*places.values()])
    free_bytes = harness.free_gpu_bytes if backend == "cuda" else int
    free_at_first = free_bytes()
    with ExitStack() as stack:
        servers = [stack.enter_context(Server(clip.parent)) for _ in range(SERVERS)]
        pool = stack.enter_context(ThreadPoolExecutor(steps[-1][0] + SERVERS))
        serving = [pool.submit(serve, server, long_clip) for server in servers]
        streams = stack.enter_context(streams_for(backend, model=model, **OPTIONS))
        for each in serving:
            each.result()
        used = []
        for count, seconds in steps:
            for index in range(len(used), count):
                used.append(servers[index % SERVERS])
                source = Source(used[-1].uri, f"camera{index}", "", is_camera=True)
                pool.submit(streams.run, source, clip.with_name(f"camera{index}.jsonl"))
            wait_for_all(streams, count)
            name = f"{count} cameras at {FRAME_RATE} frames/s for {seconds} s"
            for title, value, unit in step_rows(streams, used, seconds, arrivals, places):
                yield f"{name}: {title}", float(value), unit
            yield f"{name}: GPU memory", (free_at_first - free_bytes()) / MEGABYTE, "MB"


def measure(steps=STEPS):
    with tempfile.TemporaryDirectory() as name:
        clip, model = Path(name, "clip.mp4"), Path(name, "resnet50.pt")
        make_clip(clip)
        save_resnet(model)
        for title, value, unit in rows_for(clip, model, steps):
            yield {"name": title, "value": value, "unit": unit}


if __name__ == "__main__":
    for row in measure([tuple(map(int, step.split(":"))) for step in sys.argv[1:]] or STEPS):
        print("{name}: {value:.1f} {unit}".format_map(row), flush=True)
