"""Which of several GPUs each element uses. test_stand_in.py runs this on the stand-in driver."""

import ctypes

import pytest

from support import models
from support.detectors import YOLO
from support.machine import ON_STAND_IN
from support.pipelines import Pipeline

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not ON_STAND_IN, reason="only the stand-in driver has GPUs on request"),
]

SOURCE = "videotestsrc num-buffers=2 ! video/x-raw,format=NV12,width=64,height=48"
SINK = "fakesink async=false"


@pytest.fixture(autouse=True)
def driver():
    stand_in = ctypes.CDLL(None)
    stand_in.stand_in_set_gpu_count(3)
    stand_in.stand_in_take_used_gpus()
    yield stand_in
    stand_in.stand_in_set_gpu_count(1)


def gpus_of(pipeline, names):
    with pipeline:
        pipeline.finish()
        return [pipeline.raw.gpu_of(name) for name in names]


def used_gpus(driver):
    bits = driver.stand_in_take_used_gpus()
    return [gpu for gpu in range(3) if bits >> gpu & 1]


def element(name, gpu=-1):
    return f"cudasobel name={name} cuda-device-id={gpu}"


@pytest.mark.parametrize("chosen", "abc")
@pytest.mark.parametrize("link", ["!", "! queue ! cudareport !"])
def test_one_element_chooses_for_its_chain(driver, chosen, link):
    chain = link.join(f" {element(name, 1 if name == chosen else -1)} " for name in "abc")
    pipeline = Pipeline(f"{SOURCE} ! {chain} ! {SINK}", share_context=False)
    assert gpus_of(pipeline, "abc") == [1, 1, 1]
    assert used_gpus(driver) == [1]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("{a} ! {b} ! {c} ! {sink}", [0, 0, 0]),
        ("{a1} ! {b} ! {c2} ! {sink}", [1, 1, 2]),
        ("( {a1} ) ! ( queue ! ( {b} ) ) ! {c} ! {sink}", [1, 1, 1]),
        ("{a1} ! {b} ! {sink} {source} ! {c2} ! {sink}", [1, 1, 2]),
        ("{c2} ! {sink} {source} ! {a1} ! {b} ! {sink}", [1, 1, 2]),
        ("{a1} ! tee name=t ! {c2} ! {sink} t. ! {b} ! {sink}", [1, 1, 2]),
        ("tee name=t ! {a} ! {sink} t. ! {c2} ! {sink} t. ! {b} ! {sink}", [2, 2, 2]),
    ],
)
def test_chains_and_branches(driver, line, expected):
    parts = {name: element(name) for name in "abc"} | {"a1": element("a", 1), "c2": element("c", 2)}
    line = line.format(source=SOURCE, sink=SINK, **parts)
    assert gpus_of(Pipeline(f"{SOURCE} ! {line}", share_context=False), "abc") == expected
    assert used_gpus(driver) == sorted(set(expected))


def test_a_neighbour_that_asks_before_the_start_is_given_that_gpu(driver):
    """As GStreamer's own elements do when they come last."""
    pipeline = Pipeline(
        f"{SOURCE} ! {element('a', 2)} ! {element('b')} ! {SINK}", share_context=False
    )
    assert pipeline.raw.gpu_of("b") == 2
    assert gpus_of(pipeline, "ab") == [2, 2]
    assert used_gpus(driver) == [2]


def test_the_choice_outweighs_the_applications_context_and_can_change():
    pipeline = Pipeline(f"{SOURCE} ! {element('a')} ! {element('b')} ! {SINK}")
    for gpu in [1, 2, 0]:
        pipeline.raw.set("a", "cuda-device-id", str(gpu))
        assert gpus_of(pipeline, "ab") == [gpu, gpu]


@pytest.mark.torch
@pytest.mark.parametrize("chosen", "sdc")
def test_a_source_and_its_models(driver, tmp_path, chosen):
    with Pipeline(
        f"{SOURCE} ! jpegenc snapshot=true ! filesink location={tmp_path}/a.jpg"
    ) as maker:
        maker.finish()
    driver.stand_in_take_used_gpus()
    line = (
        f"cudaurisrc name=s uri={tmp_path}/a.jpg ! cudadetect name=d model={YOLO.save(tmp_path)} "
    )
    line += f"! cudaclassify name=c model={models.save(models.MeanColor(), tmp_path / 'm.pt')}"
    pipeline = Pipeline(f"{line} ! {SINK}", share_context=False)
    pipeline.raw.set(chosen, "cuda-device-id", "1")
    assert gpus_of(pipeline, "sdc") == [1, 1, 1]
    assert used_gpus(driver) == [1]


def test_a_gpu_that_is_not_there(driver):
    line = f"{SOURCE} ! {element('a', 3)} ! {element('b')} ! {SINK}"
    with Pipeline(line, share_context=False) as pipeline:
        assert (
            "cuda-device-id is 3, but this machine's GPUs are numbered 0 to 2" in pipeline.error()
        )
    assert used_gpus(driver) == []
