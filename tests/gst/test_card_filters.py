"""A card's filters: cudaclassify makes the very tensor that training makes."""

import json
import re

import numpy as np
import pytest
import torch

from cudavision import CudavisionError, ModelInput
from cudavision.card import Card
from support import models, reference
from support.cases import assert_same_pixels
from support.commands import run
from support.frames import Box, Frame
from support.machine import ROOT
from support.models import flat_rgb
from support.pipelines import classifying, cpu_and_gpu, error_of_classify, process
from support.tensors import tensor_of
from support.weights import correlated, inline, seeded

pytestmark = pytest.mark.torch

CHAINS = [
    "",
    "cudagaussian sigma=1 ! cudahisteq",
    "cudasobel scale=0.5",
    "cudahisteq method=clahe tiles=4 ! cudazoomball center-x=0.4 ! cudagray ! cudahisteq",
    f"cudaconvolve kernel=sharpen ! cudaconvolve kernel={inline(seeded(6, 7))} offset=0.1",
]


def served(route, card, frame, folder, **options):
    model = models.save(models.MeanColor(), folder / "model.pt", card)
    with classifying(route, model, dump_inputs=folder / "inputs.npy", **options) as pipeline:
        for _ in range(2):  # the second finds the scratch used
            assert_same_pixels(pipeline.process(frame), frame)
    with (folder / "inputs.npy").open("rb") as dump:
        first, second = np.load(dump), np.load(dump)
        assert dump.read() == b""
    np.testing.assert_array_equal(first, second)
    return first


def torch_device(route):
    """The stand-in driver runs the CPU's kernels."""
    return "cuda" if route.backend == "cuda" and torch.cuda.is_available() else "cpu"


@cpu_and_gpu
@pytest.mark.parametrize("filters", CHAINS)
@pytest.mark.parametrize("format", ["RGB", "RGBP", "BGRx"])
def test_the_input_is_bit_identical_to_the_training_one(route, filters, format, tmp_path):
    card = Card(input_width=72, input_height=50, interpolation="bicubic", filters=filters)
    frame = Frame.noise(format, 333, 141)
    picture = tensor_of(frame, torch_device(route))[frame.rgb_channels]
    batch = ModelInput(card)([picture[:, 5:, :40], picture, picture[:1]])
    assert served(route, card, frame, tmp_path).tobytes() == batch[1].cpu().numpy().tobytes()


@cpu_and_gpu
def test_each_box_is_filtered_by_itself(route, tmp_path):
    card = Card(input_width=32, input_height=32, filters=CHAINS[1])
    boxes = [Box(8 * index, index, 40 + index, 50) for index in range(3)]
    frame = Frame.noise("RGB", 96, 64, boxes=boxes)
    picture = tensor_of(frame, torch_device(route))
    crops = [picture[:, y : y + height, x : x + width] for x, y, width, height, *_ in boxes]
    expected = torch.cat([ModelInput(card)(crop) for crop in crops]).cpu().numpy()
    np.testing.assert_array_equal(served(route, card, frame, tmp_path, roi_labels="*"), expected)


@cpu_and_gpu
def test_the_filters_come_between_the_resize_and_the_normalisation(route, tmp_path):
    from scipy import ndimage

    card = Card(input_width=40, input_height=40, filters="cudagaussian sigma=1.5 size=7")
    frame = Frame.noise("NV12", 200, 120, limited=True)
    resized = reference.model_input(frame, 40, 40, **models.AS_IT_IS)
    blurred = ndimage.gaussian_filter(resized, 1.5, mode="nearest", radius=3, axes=(1, 2))
    expected = (blurred - np.reshape(card.mean, (3, 1, 1))) / np.reshape(card.std, (3, 1, 1))
    np.testing.assert_allclose(served(route, card, frame, tmp_path)[0], expected, atol=1e-4)


@cpu_and_gpu
def test_a_card_takes_in_its_weights_and_clamps_as_the_element_does(route, tmp_path):
    weights = 5 * seeded(24, 25)
    np.save(path := tmp_path / "my weights.npy", weights)
    filters = (
        f'cudaconvolve kernel=identity ! cudaconvolve location="{path}" normalize=TRUE offset=.5'
    )
    card = Card(input_width=20, input_height=20, filters=filters, mean=[0] * 3, std=[1] * 3)
    path.unlink()
    frame = Frame.noise("RGB", 20, 20)
    expected = correlated(frame.planes[0] / 255, weights, normalize=True, offset=0.5)
    assert 0.1 < (expected > 1).mean() < 0.9
    result = served(route, card, frame, tmp_path)[0].transpose(1, 2, 0)
    np.testing.assert_allclose(result, expected.clip(0, 1), atol=1e-4)
    with pytest.raises(CudavisionError, match=r"my weights\.npy.* cannot be read"):
        Card(filters=filters)
    with pytest.raises(CudavisionError, match="both `kernel` and `location`"):
        Card(filters=f"{filters} kernel=box")


def test_a_stored_card_cannot_name_a_file():
    stored = json.loads(Card(filters="cudagray").to_json()) | {"filters": "cudaconvolve location=a"}
    with pytest.raises(ValueError, match="names no other file"):
        Card.from_json(json.dumps(stored))


@cpu_and_gpu
def test_a_file_of_card_version_2_still_opens(route):
    """An Echo for 4x2, stretched, with cudagray, a mean of 0.5, a std of 0.25, and no labels."""
    element = route.element("classify", model=ROOT / "tests/fixtures/card-v2.pt", top_k=24)
    output = process(element, flat_rgb((0, 255, 0)), route.memory)
    assert [value for _, value in output.classes] == pytest.approx([0.087 / 0.25] * 24, 1e-4)


def test_a_card_without_filters_stays_readable_by_earlier_releases():
    assert [json.loads(Card(filters=each).to_json())["version"] for each in CHAINS[:2]] == [1, 2]


def finish(filters):
    image = torch.rand(1, 3, 20, 24, generator=torch.Generator().manual_seed(0))
    return ModelInput(Card(filters=filters)).finish(image)


@pytest.mark.parametrize(
    "text",
    [
        "cudagaussian sigma=1!cudahisteq method=clahe clip-limit=3",
        " cudagaussian  sigma = \"1.0\"\r\n\t! cudahisteq clip_limit=3 method='clahe'\n",
        "cudagaussian name=blur backend=cpu sigma=1e0 ! cudahisteq method=clahe clip-limit=3",
    ],
)
def test_launch_syntax_as_people_type_it(text):
    plain = "cudagaussian sigma=1 ! cudahisteq method=clahe clip-limit=3"
    assert torch.equal(finish(text), finish(plain))
    assert not torch.equal(finish(text), finish("cudagaussian ! cudahisteq"))


@pytest.mark.parametrize(
    ("filters", "cause"),
    [
        ("videoflip", "A card takes cudagaussian"),
        ("cudamask location=a.png", "before cudaclassify"),
        ("cudagaussian sigmas=1", 'no property "sigmas". It has sigma, size, border'),
        ("cudagaussian sigma=1,5", "must be a number"),
        ("cudagaussian size=3.5", "must be a whole number"),
        ("cudagaussian sigma=99", "from 0 to 42"),
        ("cudagaussian cudasobel", "Put a ! between"),
        ("cudagaussian sigma=", "name=value"),
        ("cudagray !", "no filter on one side"),
        ('cudasobel output="x', "not closed"),
        ("cudaconvolve", "Set `kernel`"),
        ("cudaconvolve weights=1", "It has kernel, normalize, offset, border"),
        ('cudaconvolve kernel="1 2; 3"', "differ in length"),
        ("cudaconvolve kernel=outline normalize=yes", "sum to 0"),
        ("cudaconvolve kernel=box normalize=2", "must be true or false"),
        ("cudahisteq smoothing=0.5", "smoothing must be 0"),
        ("cudazoomball sweep=5", "sweep must be 0"),
        (" ! ".join(["cudagray"] * 33), "limit of 32"),
    ],
)
def test_bad_filters_are_named(filters, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        finish(filters)
    model = models.save(models.MeanColor(), tmp_path / "model.pt", Card(filters=filters))
    assert cause in error_of_classify(model)


@pytest.mark.parametrize("name", ["cudagaussian", "cudahisteq", "cudasobel", "cudazoomball"])
def test_a_card_knows_each_property_and_choice_of_the_element(name):
    inspected = run("gst-inspect-1.0", name).stdout.split("Element Properties:")[1]
    entries = re.findall(
        r"^  ([a-z-]+) *:(.*?)(?=^  [a-z]|\Z)", inspected, re.MULTILINE | re.DOTALL
    )
    tried = 0
    for key, text in entries:
        if key not in ("name", "parent", "qos", "sweep", "smoothing"):
            default = re.search(r'Default: (?:\d+, ")?\s*([\w.-]+)', text)[1]
            assert torch.equal(finish(f"{name} {key}={default}"), finish(name))
            for choice in re.findall(r"\(\d\): (\w+)", text):
                finish(f"{name} {key}={choice}")
            tried += 1
    assert tried >= 4


def test_a_dump_that_cannot_be_written(tmp_path):
    model = models.save(models.MeanColor(), tmp_path / "model.pt")
    assert "No such file" in error_of_classify(model, dump_inputs=tmp_path / "absent/inputs.npy")
    assert "No space left" in error_of_classify(model, dump_inputs="/dev/full")
    before = model.read_bytes()
    assert "would replace" in error_of_classify(model, dump_inputs=model)
    assert model.read_bytes() == before
