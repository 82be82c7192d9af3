"""What reaches the model, and what comes of its scores."""

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.special import expit, softmax

from cudavision.card import Card
from support import models, reference
from support.cases import assert_same_pixels, frames_in_every_layout
from support.frames import Frame
from support.models import AS_IT_IS, COLORS, flat_rgb
from support.pipelines import SECOND, Pipeline, cpu_and_gpu, each_route

pytestmark = pytest.mark.torch

BARS = [(255, 255, 255), (255, 255, 0), (0, 255, 255), (0, 255, 0), (255, 0, 255), (255, 0, 0)]
BARS += [(0, 0, 255), (0, 0, 0), (191, 191, 0), (0, 191, 191), (191, 0, 191), (128, 128, 128)]
BARS += [(200, 120, 90), (30, 60, 110)]


def classify(route, frames, **options):
    with Pipeline.around(route.element("classify", **options), route.memory) as pipeline:
        for frame in frames:
            assert_same_pixels(pipeline.process(frame), frame)
        return pipeline.take("cudaclassify")


@pytest.fixture
def color_model(tmp_path):
    return models.save(models.MeanColor(4), tmp_path / "color.pt", Card(labels=COLORS, **AS_IT_IS))


@each_route
def test_results_are_on_the_bus_and_on_the_buffer(route, color_model):
    element = route.element("classify", model=color_model, top_k=2, stream_id="porch")
    with Pipeline.around(element, route.memory) as pipeline:
        output = pipeline.process(flat_rgb((51, 0, 255)), 3 * SECOND)
        [result] = pipeline.take("cudaclassify")
    red, _, blue = (pytest.approx(share, 1e-3) for share in softmax([0.8, 0, 4]))
    best = {"class-id": 2, "label": "blue", "confidence": blue}
    assert result == {
        **best,
        "top-k": [best, {"class-id": 0, "label": "red", "confidence": red}],
        "stream-id": "porch",
        "pts": 3 * SECOND,
        "carried": False,
        "model": str(color_model),
        "batch-size": 1,
        "device": "cuda:0" if route.backend == "cuda" and torch.cuda.is_available() else "cpu",
    }
    assert output.classes == [("blue", blue), ("red", red)]
    assert output.was_pushed


@pytest.mark.gpu
def test_says_so_if_libtorch_keeps_the_model_off_the_gpu(color_model):
    with Pipeline.around(f"cudaclassify model={color_model}") as pipeline:
        warnings = [text for text in pipeline.take("warning") if "runs on the CPU" in text]
    assert len(warnings) == (not torch.cuda.is_available())


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("arriving", "downstream"), [("cuda", "video/x-raw"), ("system", "cudagaussian sigma=0")]
)
def test_classifies_while_the_memory_changes(arriving, downstream, color_model):
    source = flat_rgb((0, 200, 0), layout="unaligned")
    with Pipeline.around(f"cudaclassify model={color_model} ! {downstream}", arriving) as pipeline:
        output = pipeline.process(source)
    assert output.memory != arriving
    assert output.classes[0][0] == "green"
    assert_same_pixels(output, source)


@cpu_and_gpu
def test_each_stream_has_its_own_default_id(route, color_model):
    branch = (
        f"videotestsrc num-buffers=2 ! {route.element('classify', model=color_model)} ! fakesink"
    )
    with Pipeline(f"{branch} {branch}") as pipeline:
        pipeline.finish()
        ids = [result["stream-id"] for result in pipeline.take("cudaclassify")]
    assert sorted(map(ids.count, ids)) == [2, 2, 2, 2]


def test_late_frames_are_dropped_only_on_request(color_model):
    def results(qos):
        with Pipeline(
            "videotestsrc num-buffers=40 ! video/x-raw,framerate=1000/1 ! identity sleep-time=5000 "
            f"! cudaclassify backend=cpu model={color_model} {qos} ! fakevideosink"
        ) as pipeline:
            pipeline.finish()
            return len(pipeline.take("cudaclassify"))

    assert results("") == 40 > results("qos=true")


@cpu_and_gpu
def test_threshold(route, color_model):
    frames = [flat_rgb((90, 90, 90)), flat_rgb((255, 255, 0)), flat_rgb((0, 0, 255))]
    results = classify(route, frames, model=color_model, top_k=3, threshold=0.4)
    labels = [[entry["label"] for entry in result["top-k"]] for result in results]
    assert labels == [["red", "green"], ["blue"]]


@each_route
@pytest.mark.parametrize("resize", ["crop", "stretch", "letterbox"])
def test_the_model_gets_torchvisions_input_from_every_format(route, resize, tmp_path):
    formats = route.formats
    frames = [frame for name in formats for frame in frames_in_every_layout(name, [(67, 35)])]
    results = classify(
        route,
        frames,
        model=models.save(models.Echo(), tmp_path / "echo.pt"),
        input_width=19,
        input_height=17,
        resize=resize,
        mean='"[0.1, 0.2, 0.3]"',
        std=0.5,
        output="probabilities",
        top_k=1000,
    )
    for frame, result in zip(frames, results, strict=True):
        expected = reference.model_input(frame, 19, 17, resize, mean=(0.1, 0.2, 0.3), std=[0.5] * 3)
        np.testing.assert_allclose(models.echoed(result), expected.ravel(), 0, 0.1 / 255)
        assert result["label"] == str(result["class-id"])


@cpu_and_gpu
def test_the_card_holds_over_the_properties(route, tmp_path):
    settings = {"resize": "stretch", "crop_fraction": 0.8, "interpolation": "bicubic"}
    settings |= {"mean": (0.3, 0.2, 0.1), "std": (1, 2, 3)}
    card = Card(input_width=11, input_height=23, output="probabilities", **settings)
    model = models.save(models.Echo(), tmp_path / "echo.pt", card)
    source = Frame.noise("NV12", 67, 35)
    element = route.element("classify", model=model, top_k=1000, input_width=99)
    with Pipeline.around(element, route.memory) as pipeline:
        pipeline.process(source)
        [result] = pipeline.take("cudaclassify")
        assert any("has a card" in warning for warning in pipeline.take("warning"))
    expected = reference.model_input(source, 11, 23, **settings)
    np.testing.assert_allclose(models.echoed(result), expected.ravel(), 0, 0.1 / 255)


@each_route
@pytest.mark.parametrize("matrix", ["bt601", "bt709"])
@pytest.mark.parametrize("limited", [False, True], ids=["full", "limited"])
@pytest.mark.heavy
def test_colour_bars_reach_the_model_as_their_true_rgb(route, matrix, limited, tmp_path):
    card = Card(resize="stretch", interpolation="bicubic", output="probabilities", **AS_IT_IS)
    model = models.save(models.Echo(224 // len(BARS)), tmp_path / "bars.pt", card)
    picture = np.tile(np.repeat(BARS, 80, axis=0), (630, 1, 1))
    frames = [reference.encode_yuv(name, picture, matrix, limited) for name in ["NV12", "I420"]]
    results = classify(route, frames, model=model, top_k=1000)
    assert len(results) == 2
    for result in results:
        seen = 255 * models.echoed(result).reshape(3, len(BARS), len(BARS)).transpose(1, 2, 0)
        print(f"largest error: {abs(seen - BARS).max():.2f} levels")
        assert abs(seen - BARS).max() <= 2


@cpu_and_gpu
def test_a_model_saved_in_half_precision(route, tmp_path):
    model = models.save(models.MeanColor().half(), tmp_path / "half.pt")
    [result] = classify(route, [flat_rgb((0, 255, 0))], model=model, mean=0, std=1)
    assert result["class-id"] == 1
    assert result["confidence"] == pytest.approx(softmax([0, 1, 0])[1], 2e-3)


class Brightness(torch.nn.Module):
    def forward(self, x):
        return x.mean([1, 2, 3]).unsqueeze(1), x


@cpu_and_gpu
def test_a_single_logit_ahead_of_other_outputs(route, tmp_path):
    model = models.save(Brightness(), tmp_path / "binary.pt")
    [result] = classify(route, [flat_rgb((255, 255, 255))], model=model, mean=0, std=1)
    assert result["confidence"] == pytest.approx(expit(1), 1e-4)


@pytest.fixture(scope="module")
def photos_with_timms_answers(data, resnet_source):
    import timm

    scheme = "local-dir" if resnet_source.startswith("/") else "hf-hub"
    model = timm.create_model(f"{scheme}:{resnet_source}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    paths = sorted(path for path in (data / "photos").iterdir() if path.suffix != ".tsv")
    photos = [Image.open(path).convert("RGB") for path in paths]
    with torch.no_grad():
        answers = model(torch.stack([transform(photo) for photo in photos])).argmax(1).tolist()
    return [np.asarray(photo) for photo in photos], answers


@cpu_and_gpu
@pytest.mark.parametrize("format", ["RGB", "NV12"])
@pytest.mark.heavy
def test_top_1_equals_timms_on_real_photos(route, format, resnet, photos_with_timms_answers):
    photos, answers = photos_with_timms_answers
    frames = [
        Frame.of("RGB", [rgb])
        if format == "RGB"
        else reference.encode_yuv(format, rgb, "bt709", True)
        for rgb in photos
    ]
    ours = [result["class-id"] for result in classify(route, frames, model=resnet)]
    agreed = sum(np.equal(ours, answers))
    print(f"{agreed} of {len(photos)} agree")
    assert len(photos) == 17
    assert agreed >= 15
