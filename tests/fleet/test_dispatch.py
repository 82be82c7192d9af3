"""Who runs what, with stand-ins for Ray's actors that fail on cue."""

import asyncio
import selectors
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


class Process(Actor):
    """A source whose name starts with `poison` crashes it, and all of its calls with that."""

    def __init__(self, crashes_after=0.002):
        super().__init__()
        self.crashes_after, self.is_gone = crashes_after, False
        self.exists, self.release = remote(self.wait_for_node), remote(self.end)
        self.report = remote(self.tell)
        self.endings, self.starts = {}, Counter()

    async def tell(self):
        if self.is_gone:
            raise LostError
        return Activity()

    async def wait_for_node(self):
        while self.is_gone:
            await asyncio.sleep(1)

    async def end(self, camera):
        await asyncio.sleep(0.5)
        if camera.stream_id in self.running:
            self.endings[camera.stream_id].set_result(False)

    def crash(self):
        for ending in self.endings.values():
            if not ending.done():
                ending.set_result(True)

    async def play(self, source):
        name, is_poison = source.stream_id, source.stream_id.startswith("poison")
        seconds = self.crashes_after if is_poison else None if source.is_camera else 0.01
        self.running.add(name)
        self.starts[name] += 1
        self.endings[name] = asyncio.get_running_loop().create_future()
        try:
            if not await asyncio.wait_for(self.endings[name], seconds):
                return None
        except TimeoutError:
            if not is_poison:
                return self.finished.append(name)
            self.crash()
        finally:
            self.running.remove(name)
        raise LostError


class SkippingLoop(asyncio.SelectorEventLoop):
    """Its clock jumps over every wait."""

    now = 0.0

    def __init__(self):
        selector = selectors.DefaultSelector()
        selector.select = self.skip
        super().__init__(selector)

    def skip(self, seconds):
        self.now += seconds
        return []

    def time(self):
        return self.now


@pytest.fixture(autouse=True)
def on_the_loops_clock(monkeypatch):
    monkeypatch.setattr("cudavision.fleet.dispatch.time", SimpleNamespace(monotonic=now))


def now():
    return asyncio.get_running_loop().time()


def sources(names, is_camera=False):
    return [Source(str(name), str(name), str(name), is_camera) for name in names]


def dispatch(actors, waiting, limits, until=None):
    progress = Progress(waiting, 0)

    async def run():
        dispatcher = Dispatcher(RAY, actors, None, limits, progress)
        running = asyncio.create_task(dispatcher.run(waiting))
        if until:
            while not until():
                await asyncio.sleep(0.25)
            dispatcher.is_over.set()
        await running

    asyncio.run(asyncio.wait_for(run(), 20_000), loop_factory=SkippingLoop)
    return progress


@pytest.mark.parametrize("workers", [1, 3])
def test_a_file_that_kills_its_worker_fails_alone(workers):
    actors, names = [Actor() for _ in range(workers)], ["poison", *map(str, range(7))]
    progress = dispatch(actors, sources(names), Limits(cameras=0, files=8))
    assert [source.stream_id for source in progress.failures] == ["poison"]
    assert Counter(name for actor in actors for name in actor.finished) == Counter(names[1:])


def running_on(actors):
    return sorted(name for actor in actors for name in actor.running)


@pytest.mark.parametrize(
    ("workers", "cameras", "poisons", "crashes_after", "most_losses"),
    [
        (1, 3, 1, 0.002, 5),
        (4, 12, 1, 0.002, 4),
        (1, 144, 1, 1, 5),
        (5, 100, 1, 20, 6),
        (1, 9, 1, 100, 7),
        (3, 30, 3, 5, 14),
    ],
)
@pytest.mark.parametrize("place", [0, 2])
def test_a_camera_that_crashes_its_worker_fails_alone(
    workers, cameras, poisons, crashes_after, most_losses, place
):
    actors = [Process(crashes_after) for _ in range(workers)]
    sound, bad = [*map(str, range(cameras))], [f"poison{index}" for index in range(poisons)]
    waiting = sources(sound[:place] + bad + sound[place:], True) + sources(["a", "b"])
    seen = []

    def is_late():
        seen[:] = running_on(actors)
        return now() > 100 + 20 * crashes_after

    progress = dispatch(actors, waiting, Limits(cameras=len(waiting), files=2), is_late)
    assert {source.stream_id: problem for source, problem in progress.failures.items()} == (
        dict.fromkeys(bad, "It crashes its worker, and is not tried again.")
    )
    assert seen == sorted(sound)
    assert progress.finished == 2
    assert sum(actor.kills for actor in actors) <= most_losses
    assert sum(actor.kills > 0 for actor in actors) <= 2 * poisons


def test_a_camera_that_crashes_rarely_stays_with_its_second_worker():
    actors, cameras = [Process(200) for _ in range(4)], sources(["poison", *range(11)], True)
    dispatch(actors, cameras, Limits(cameras=12, files=1), lambda: now() > 1300)
    assert sorted(actor.kills for actor in actors) == [0, 0, 1, 5]


def test_the_fleet_ends_with_its_last_camera():
    actor = Process()
    assert dispatch([actor], sources(["poison"], True), Limits(cameras=1, files=1)).failures
    assert actor.kills == 3


def test_no_camera_is_blamed_for_a_file():
    actor, waiting = Process(), sources(range(5), True) + sources(["poison1", "poison2"])
    progress = dispatch([actor], waiting, Limits(cameras=5, files=2), lambda: now() > 20)
    assert {source.stream_id for source in progress.failures} == {"poison1", "poison2"}


def test_cameras_outlast_the_loss_of_one_node_after_another():
    actors, cameras = [Process() for _ in range(5)], sources(["door"], True)

    def is_on_the_last():
        for actor in actors:
            if actor.running:
                if sum(each.is_gone for each in actors) == 4:
                    return True
                actor.is_gone = True
                actor.crash()
        return False

    assert not dispatch(actors, cameras, Limits(cameras=1, files=1), is_on_the_last).failures


def away_during(*spans):
    """A worker, and what to call often so that its node is gone between those seconds."""
    actor = Process()

    def tick():
        was_gone, actor.is_gone = actor.is_gone, any(a <= now() < b for a, b in spans)
        if actor.is_gone and not was_gone:
            actor.crash()

    return actor, tick


def watch(actors, cameras, tick, seconds, limit=100):
    """Gives each worker's number of cameras, by the second."""
    loads = {}

    def is_over():
        tick()
        names = running_on(actors)
        assert len(names) == len(set(names)), "A camera runs twice."
        loads[int(now())] = [len(actor.running) for actor in actors]
        return now() > seconds

    dispatch(actors, sources(cameras, True), Limits(cameras=limit, files=1), is_over)
    return loads


@pytest.mark.parametrize(("cameras", "limit"), [(12, 6), (13, 100), (4, 2)])
def test_cameras_spread_out_again_with_the_fewest_moves(cameras, limit):
    returning, tick = away_during((50, 100))
    actors = [Process(), Process(), returning]
    loads = watch(actors, range(cameras), tick, 600, limit)
    assert loads[115][2] == 0
    assert sum(loads[115]) == sum(loads[140]) == cameras
    assert max(loads[140]) - min(loads[140]) <= 1
    assert all(loads[second] == loads[140] for second in range(140, 600))
    starts = sum((actor.starts for actor in actors), Counter())
    assert starts.total() == cameras + loads[40][2] + cameras // 3


def test_a_worker_that_comes_late_gets_its_share():
    late, tick = away_during()
    late.is_gone = True
    loads = watch([Process(), late], range(8), lambda: now() > 100 and tick(), 150)
    assert (loads[99], loads[150]) == ([8, 0], [4, 4])


def test_a_worker_that_keeps_failing_gets_no_cameras_until_it_is_steady():
    flapping, tick = away_during(*((start, start + 40) for start in range(100, 2000, 100)))
    loads = watch([Process(), flapping], range(8), tick, 6000)
    assert loads[199] == [4, 4]
    assert all(loads[second] == [8, 0] for second in range(202, 2000))
    assert loads[6000] == [4, 4]


def test_a_camera_is_not_lost_with_the_worker_that_it_moves_to():
    target, tick = away_during((50, 100))
    origin = Process()

    async def end(camera):
        target.is_gone = True
        target.crash()
        await asyncio.sleep(3)
        await origin.end(camera)

    origin.release = remote(end)
    loads = watch([origin, target], range(4), lambda: now() < 110 and tick(), 300)
    assert origin.starts.total() == 5
    assert loads[300] == [4, 0]


def test_a_camera_that_keeps_failing_moves_no_other():
    class Refusing(Process):
        async def play(self, source):
            if source.stream_id == "bad":
                return await asyncio.sleep(3, "The disk is full.")
            return await super().play(source)

    actors = [Refusing(), Refusing()]
    watch(actors, ["a", "b", "c", "bad"], lambda: None, 600)
    assert sum(actor.starts.total() for actor in actors) == 3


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
