"""Who runs what, with stand-ins for Ray's actors that fail on cue."""

import asyncio
from collections import Counter
from types import SimpleNamespace

import pytest

from cudavision.errors import CudavisionError
from cudavision.fleet.cluster import Staff, staff_for
from cudavision.fleet.dispatch import Dispatcher, Limits
from cudavision.fleet.progress import Progress
from cudavision.fleet.sources import Source
from cudavision.fleet.streams import Activity


class LostError(Exception):
    pass


RAY = SimpleNamespace(
    exceptions=SimpleNamespace(RayError=LostError, ActorUnavailableError=LostError),
    kill=lambda actor, **_: setattr(actor, "kills", actor.kills + 1),
)


def remote(function):
    return SimpleNamespace(remote=function)


class Actor:
    """The file `poison` loses it. The camera `flaky` fails once."""

    def __init__(self, problem=None, starts_after=0):
        self.running, self.finished, self.most, self.lives = set(), [], 0, 0
        self.kills = 0

        async def start(_):
            await asyncio.sleep(starts_after)
            self.lives += 1
            if isinstance(problem, Exception):
                raise problem
            return problem

        self.exists = remote(lambda: asyncio.sleep(0))
        self.report = remote(lambda: asyncio.sleep(0, Activity()))
        self.start, self.run, self.stop = remote(start), remote(self.play), self.report

    async def play(self, source):
        if source.stream_id == "flaky" and "flaky" not in self.finished:
            self.finished.append("flaky")
            return "The disk is full."
        self.running.add(source.stream_id)
        self.most = max(self.most, len(self.running))
        try:
            if source.stream_id == "poison":
                await asyncio.sleep(0.002)
                raise LostError
            await asyncio.sleep(100 if source.is_camera else 0.02)
        finally:
            self.running.remove(source.stream_id)
        self.finished.append(source.stream_id)
        return None


def sources(names, is_camera=False):
    return [Source(str(name), str(name), str(name), is_camera) for name in names]


def dispatch(actors, waiting, limits, until=None):
    progress = Progress(waiting, 0)

    async def run():
        dispatcher = Dispatcher(RAY, actors, None, limits, progress)
        running = asyncio.create_task(dispatcher.run(waiting))
        if until:
            while not until():
                await asyncio.sleep(0.01)
            dispatcher.is_over.set()
        await running

    asyncio.run(asyncio.wait_for(run(), 60))
    return progress


@pytest.mark.parametrize("workers", [1, 3])
def test_a_file_that_kills_its_worker_fails_alone(workers):
    actors, names = [Actor() for _ in range(workers)], ["poison", *map(str, range(7))]
    progress = dispatch(actors, sources(names), Limits(cameras=0, files=8))
    assert [source.stream_id for source in progress.failures] == ["poison"]
    assert Counter(name for actor in actors for name in actor.finished) == Counter(names[1:])


def test_a_worker_runs_no_more_files_than_its_limit():
    actors = [Actor(), Actor()]
    assert dispatch(actors, sources(range(30)), Limits(cameras=0, files=4)).finished == 30
    assert [actor.most for actor in actors] == [4, 4]


def test_cameras_are_spread_evenly_though_a_worker_is_late():
    actors = [Actor(), Actor(starts_after=0.3), Actor()]

    def all_run():
        return sum(len(actor.running) for actor in actors) == 30

    dispatch(actors, sources(range(30), True), Limits(cameras=20, files=1), all_run)
    assert [actor.most for actor in actors] == [10, 10, 10]


def test_a_silent_worker_is_killed_and_cameras_without_room_have_failed(monkeypatch):
    monkeypatch.setattr("cudavision.fleet.dispatch.HUNG_SECONDS", 0.3)
    silent, sound = Actor(), Actor()
    silent.report = remote(lambda: asyncio.sleep(100))
    cameras, limits = sources(range(4), True), Limits(cameras=3, files=1)
    progress = dispatch([silent, sound], cameras, limits, lambda: len(sound.running) == 3)
    assert silent.kills == 1
    assert [*progress.failures.values()] == ["It was waiting for a worker with room."]


def test_a_camera_that_fails_is_reported_and_tried_again(monkeypatch):
    monkeypatch.setattr("cudavision.fleet.dispatch.CAMERA_RETRY_SECONDS", 0)
    actor, limits = Actor(), Limits(cameras=1, files=1)
    progress = dispatch([actor], sources(["flaky"], True), limits, lambda: actor.running)
    assert [*progress.failures.values()] == ["The disk is full."]


def test_the_others_go_on_if_one_worker_cannot_start(capsys):
    progress = dispatch([Actor("No GPU."), Actor()], sources(range(3)), Limits(cameras=0, files=2))
    assert progress.finished == 3
    assert "A worker cannot start: No GPU." in capsys.readouterr().err


def test_a_worker_that_always_crashes_as_it_starts_is_given_up():
    actor = Actor(LostError("killed"))
    with pytest.raises(CudavisionError, match=r"fails as it starts \(killed\)"):
        dispatch([actor], sources(range(3)), Limits(cameras=0, files=2))
    assert actor.lives == 3


@pytest.mark.parametrize(
    ("nodes", "device", "workers", "staff"),
    [
        ([{"CPU": 4}, {"CPU": 8, "GPU": 4}, {"CPU": 1, "GPU": 2}], None, None, Staff(6, "cuda", 0)),
        ([{}], "cuda", 70, Staff(70, "cuda", 0)),
        ([{"CPU": 32, "GPU": 1}], "cpu", None, Staff(4, "cpu", 8)),
        ([{}, {"CPU": 2}, {"CPU": 5}], None, None, Staff(3, "cpu", 2)),
        ([{"CPU": 6}], None, 3, Staff(3, "cpu", 2)),
    ],
)
def test_each_gpu_gets_a_worker_or_else_the_cores_do(nodes, device, workers, staff):
    assert staff_for(nodes, device, workers) == staff


@pytest.mark.parametrize(("device", "cause"), [("cuda", "no GPU"), (None, "no node that takes")])
def test_a_cluster_with_no_room(device, cause):
    with pytest.raises(CudavisionError, match=cause):
        staff_for([{}], device, None)
