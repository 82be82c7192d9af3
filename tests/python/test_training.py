"""`cudavision train`, `predict` and `verify`."""

import json
import re
import shutil
import signal
import struct
import subprocess
import tarfile
import time
import zlib

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from cudavision import serving, verify
from cudavision.card import Card, save_model
from cudavision.classifier import load_classifier
from cudavision.cli import main
from cudavision.errors import CudavisionError
from cudavision.media import read_photo, read_picture
from cudavision.training import Options, pictures, train
from cudavision.training.checkpoint import Checkpoint
from cudavision.training.folders import find_examples
from cudavision.training.sample_set import sample_set
from support import models
from support.commands import gst_launch
from support.machine import ROOT
from support.needs import need_decoder
from support.tensors import each_torch_device

pytestmark = pytest.mark.torch

FILTERS = "cudagaussian sigma=1 ! cudahisteq"
TINTS = {"blå": (40, 60, 200), 'red "2"': (200, 50, 40), "train": (60, 200, 50)}
QUICK = ["--epochs", "4", "--batch-size", "8", "--filters", FILTERS]


def make_classes(root, count=10):
    random = np.random.default_rng(len(root.name))
    for label, tint in TINTS.items():
        (root / label).mkdir(parents=True)
        for index in range(count):
            shape = (*random.integers(30, 44, 2), 3)
            picture = (tint + random.integers(-40, 40, shape)).astype(np.uint8)
            Image.fromarray(picture).save(root / label / f"{index}.{['png', 'JPG'][index % 2]}")
    return root


def command(*words):
    return main(list(map(str, words)))


def weights_in(path):
    return torch.cat([each.flatten() for each in torch.jit.load(path).state_dict().values()])


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return make_classes(tmp_path_factory.mktemp("classes") / "data")


@pytest.fixture(scope="module")
def model(classes):
    path = classes.parent / "model.pt"
    assert command("train", classes, "-o", path, *QUICK) == 0
    return path


def test_the_model_has_learnt_and_its_card_tells_how(model, classes, capsys):
    card = load_classifier(model).card
    assert (card.filters, card.labels) == (FILTERS, list(TINTS))
    assert command("predict", model, classes, "--top-k", 2) == 0
    rows = [line.split("\t") for line in capsys.readouterr().out.splitlines()]
    assert len(rows) == 30
    for path, best, confidence, _, second in rows:
        assert f"/{best}/" in path
        assert float(second) < float(confidence) <= 1


@pytest.mark.parametrize("batch_size", [8, 64])
def test_a_short_training_saves_settled_statistics(batch_size, classes, tmp_path):
    outcome = train(classes, tmp_path / "model.pt", Options(epochs=3, batch_size=batch_size))
    assert outcome.history[-1].accuracy == 1
    classifier = load_classifier(tmp_path / "model.pt", "cpu")
    examples = find_examples(classes, seed=0).training
    inputs = torch.cat([classifier.input_for(read_picture(each.path)) for each in examples])
    assert classifier.confidences(inputs).argmax(1).tolist() == [each.class_id for each in examples]
    state = classifier.network.state_dict()
    first = torch.conv2d(inputs.double(), state["features.0.weight"].double(), padding=1)
    np.testing.assert_allclose(state["features.1.running_mean"], first.mean([0, 2, 3]), 0, 1e-5)


def test_cudaclassify_needs_only_the_model(model, classes):
    decode = f"filesrc location={classes}/train/0.png ! pngdec"
    assert (
        "label=(string)train"
        in gst_launch(f"-m {decode} ! cudaclassify model={model} ! fakesink").stdout.split("top-k")[
            0
        ]
    )


def test_the_seed_decides_the_weights(model, classes, tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "MOST_KEPT_BYTES", 0)  # which changes nothing
    for seed in [0, 1]:
        assert command("train", classes, "-o", tmp_path / "again.pt", *QUICK, "--seed", seed) == 0
        assert torch.equal(weights_in(tmp_path / "again.pt"), weights_in(model)) == (seed == 0)


def test_it_resumes_to_the_same_model_after_ctrl_c(classes, tmp_path, capsys):
    epochs = 12 if torch.cuda.is_available() else 5  # so that Ctrl-C comes before the end
    arguments = ["train", classes, "-o", tmp_path / "model.pt", *QUICK, "--epochs", epochs]
    with subprocess.Popen(
        ["cudavision", *map(str, arguments)],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stdout if line.startswith(b"Epoch 2/"))
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert [path.name for path in tmp_path.iterdir()] == ["model.pt.checkpoint"]

    assert command(*arguments, "--filters", "cudagray") == 1
    assert f"from a training with filters '{FILTERS}'" in capsys.readouterr().err
    assert command(*arguments) == 0
    printed = capsys.readouterr().out
    assert "Resuming after epoch" in printed
    assert "Epoch 2/" not in printed
    assert [path.name for path in tmp_path.iterdir()] == ["model.pt"]

    (tmp_path / "whole.pt.checkpoint").write_bytes(b"cut short")
    assert command(*arguments, "-o", tmp_path / "whole.pt") == 1
    assert "--restart" in capsys.readouterr().err
    assert command(*arguments, "-o", tmp_path / "whole.pt", "--restart") == 0
    assert torch.equal(weights_in(tmp_path / "model.pt"), weights_in(tmp_path / "whole.pt"))


def test_a_checkpoint_of_version_1_still_opens():
    network = torch.nn.Linear(1, 1, bias=False)
    optimizer = torch.optim.AdamW(network.parameters())
    path = ROOT / "tests/fixtures/checkpoint-v1.pt"
    assert Checkpoint(path, {"seed": 0}, network, optimizer).restore() == [[0.5, 0.75, 2.0]]
    assert network.weight.item() == 3
    assert optimizer.state[network.weight]["step"] == 1


def test_unreadable_pictures_are_named_and_clutter_is_not(tmp_path, capsys):
    data = tmp_path / "data"
    make_classes(data / "Train", 4), make_classes(data / "valid", 1)
    whole = (data / "Train/train/1.JPG").read_bytes()
    bad = {
        "Train/train/cut.jpg": whole[:-200],
        "Train/blå/empty.png": b"",
        "valid/blå/a.png": b"<p>",
    }
    clutter = ["Train/train/._1.JPG", "Train/blå/Thumbs.db", "Train/__MACOSX/a.png", "LICENSE"]
    for name, content in (bad | dict.fromkeys(clutter, b"x")).items():
        (data / name).parent.mkdir(exist_ok=True)
        (data / name).write_bytes(content)
    (data / "Train/train/gone.png").symlink_to("absent")
    (data / "Train/train/loop").symlink_to(data)
    assert command("train", data, "-o", tmp_path / "model.pt", "--epochs", 1) == 0
    printed = capsys.readouterr()
    assert "3 classes, 12 pictures and 3 to validate" in printed.out
    assert len(printed.err.splitlines()) == 4
    assert all(str(data / name) in printed.err for name in [*bad, "Train/train/gone.png"])


def test_predict_reads_photos_as_people_save_them(model, classes, tmp_path, capsys):
    photo = Image.open(classes / "blå/0.png")
    turned = Image.Exif()
    turned[0x0112] = 6
    photo.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a-turned.png", exif=turned)
    photo.convert("RGBA").save(tmp_path / "b-alpha.png")
    photo.save(tmp_path / "c-plain.bmp")
    photo.convert("CMYK").save(tmp_path / "d-cmyk.jpg", quality=98, progressive=True)
    (tmp_path / "e-empty.jpg").touch()
    assert command("predict", model, tmp_path) == 1
    printed = capsys.readouterr()
    rows = [line.split("\t")[1:] for line in printed.out.splitlines()]
    assert rows[0] == rows[1] == rows[2]
    assert rows[3][0] == "blå"
    assert "e-empty.jpg is not a picture" in printed.err


def test_deep_and_odd_pictures_are_read_rightly_or_named(tmp_path):
    Image.fromarray(np.full((4, 4), 100 * 257, ">u2")).save(tmp_path / "a.tif")
    assert read_picture(tmp_path / "a.tif").unique().tolist() == [100]
    for dtype in [np.float32, np.int32]:
        Image.fromarray(np.ones((4, 4), dtype)).save(tmp_path / "a.tif")
        with pytest.raises(CudavisionError, match=r"a\.tif cannot be read: it has 32 bits"):
            read_picture(tmp_path / "a.tif")
    photo, exif = Image.fromarray(np.arange(36, dtype=np.uint8).reshape(3, 4, 3)), Image.Exif()
    for exif[0x0112] in range(10):
        for name in ["a.png", "a.tif"]:
            photo.save(tmp_path / name, exif=exif)
            expected = ImageOps.exif_transpose(Image.open(tmp_path / name))
            np.testing.assert_array_equal(read_picture(tmp_path / name).permute(1, 2, 0), expected)


def test_the_size_limit_is_the_documented_one(tmp_path):
    def claiming(width, height):
        """A PNG without pixels, so that only a reader that accepts its size finds it cut off."""
        Image.new("L", (1, 1)).save(tmp_path / "a.png")
        png = bytearray((tmp_path / "a.png").read_bytes())
        png[16:24] = struct.pack(">II", width, height)
        png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
        (tmp_path / "a.png").write_bytes(png[:43])
        return tmp_path / "a.png"

    with pytest.raises(CudavisionError, match="truncated"):
        read_photo(claiming(16384, 16384))
    for size in [(16385, 1), (1, 16385), (60000, 60000)]:
        with pytest.raises(CudavisionError, match="over 16384 pixels"):
            read_photo(claiming(*size))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"labels": ["a", "b"]}, "2 labels, but the model has 3"),
        ({"labels": None}, "a list of strings"),
        ({"output": "Probabilities"}, "output must be"),
        ({"version": 4}, "Upgrade cudavision"),
    ],
)
def test_predict_refuses_a_card_that_cudaclassify_would(change, cause, classes, tmp_path, capsys):
    card = json.dumps(json.loads(Card().to_json()) | change)
    assert (
        command("predict", models.save(models.MeanColor(), tmp_path / "a.pt", card), classes) == 1
    )
    assert cause in capsys.readouterr().err


def test_a_save_that_fails_keeps_the_old_model(tmp_path):
    (tmp_path / "model.pt").write_text("old")
    with pytest.raises(AttributeError):
        save_model(models.MeanColor(), Card(), tmp_path / "model.pt")
    assert (tmp_path / "model.pt").read_text() == "old"


def test_without_val_a_fifth_of_each_class_is_held_out(classes):
    examples = find_examples(classes, seed=0)
    assert sorted(each.class_id for each in examples.validation) == [0, 0, 1, 1, 2, 2]
    assert len({*examples.training, *examples.validation}) == 30 == len(examples.training) + 6


def test_bad_requests_are_refused_before_any_training(classes, model, tmp_path, capsys):
    stray = tmp_path / "stray"
    make_classes(stray / "train", 1), make_classes(stray / "val", 1)
    shutil.rmtree(stray / "train/blå")
    for part in ["one", "two"]:
        make_classes(stray / "parts" / part, 1)
    output = ["-o", tmp_path / "model.pt"]
    for words, cause in [
        (["train", tmp_path / "absent", *output], "is not a folder"),
        (["train", classes / "train", *output], "fewer than two classes"),
        (["train", stray, *output], 'the class "blå", which train/ lacks'),
        (["train", stray / "parts", *output], "look like parts of a set"),
        (["train", stray / "val", *output], "no picture to validate on"),
        (["train", classes, *output, "--filters", "cudablur"], "A card takes"),
        (["train", classes, *output, "--input-size", "9999"], "from 1x1 to 4096x4096"),
        (["train", classes, "-o", tmp_path / "absent/model.pt"], "Cannot write"),
        (["predict", classes / "train/0.png", classes], "does not load as a model"),
        (["verify", model, tmp_path / "absent.mp4"], "There is no"),
        (["verify", model, ROOT / "LICENSE"], "cannot be read as a photo or a video"),
    ]:
        assert command(*words) == 1
        printed = capsys.readouterr()
        assert cause in printed.err
        assert "Epoch" not in printed.out
    assert list(tmp_path.iterdir()) == [stray]


def test_it_fine_tunes_a_timm_model(classes, resnet_source, tmp_path):
    from cudavision.sources.from_timm import create

    options = Options(model=resnet_source, input_size=(32, 32), epochs=1)
    card = train(classes, tmp_path / "model.pt", options).card
    assert (card.interpolation, card.crop_fraction, card.labels) == ("bicubic", 0.95, list(TINTS))
    tuned = torch.jit.load(tmp_path / "model.pt")
    assert tuned.fc.weight.shape == (3, 512)
    assert 0 < (tuned.conv1.weight - create(resnet_source, True).conv1.weight).abs().max() < 1e-3


def test_the_sample_set_has_six_classes():
    examples = find_examples(sample_set(), seed=0)
    assert (len(examples.labels), len(examples.training), len(examples.validation)) == (6, 960, 240)


def as_png(photos, folder):
    folder.mkdir()
    for index, path in enumerate(photos):
        Image.open(path).save(folder / f"{index}.png")
    return folder


@each_torch_device
def test_verify_finds_rgb_pictures_identical(model, classes, device, tmp_path, capsys):
    folder = as_png(classes.glob("*/*"), tmp_path / "png")
    (folder / "empty.png").touch()
    assert command("verify", model, folder, "--device", device) == 0
    printed = capsys.readouterr()
    assert "tensors: 0 (they are identical)" in printed.out
    assert "30 of 30 frames" in printed.out
    assert "empty.png" in printed.err


@pytest.mark.parametrize("format", [None, "RGB"])
def test_verify_sees_a_photo_that_the_source_reads_otherwise(format, model, classes, monkeypatch):
    options = verify.Options(format=format)
    assert verify.verify(model, classes / "train/1.JPG", options).largest_difference > 0
    monkeypatch.setattr(serving, "read_photo", lambda path: read_photo(path).rotate(180))
    assert verify.verify(model, classes / "train/0.png", options).largest_in_levels > 20


def test_verify_reports_what_a_videos_chroma_changes(model, tmp_path):
    need_decoder("h264", "cuda" if torch.cuda.is_available() else "cpu")
    clip = tmp_path / "100% a clip.mkv"
    source = "videotestsrc num-buffers=9 ! video/x-raw,format=I420,width=320,height=240"
    gst_launch(f"{source} ! x264enc ! matroskamux ! filesink location={tmp_path}/clip")
    (tmp_path / "clip").rename(clip)
    as_decoded = verify.verify(model, clip, verify.Options(frames=5))
    assert as_decoded.frames == 5
    assert as_decoded.largest_in_levels > 0.1
    as_rgb = verify.verify(model, clip, verify.Options(format="RGB"))
    assert (as_rgb.frames, as_rgb.agreeing, as_rgb.largest_difference) == (9, 9, 0)


@pytest.mark.parametrize(("aspect", "shown"), [("2/1", (320, 120)), ("1/2", (160, 240))])
def test_verify_gives_python_square_pixels(aspect, shown, tmp_path):
    need_decoder("h264", "cuda" if torch.cuda.is_available() else "cpu")
    caps = f"video/x-raw,format=I420,width=160,height=120,pixel-aspect-ratio={aspect}"
    encode = f"x264enc ! matroskamux ! filesink location={tmp_path}/a.mkv"
    gst_launch(f"videotestsrc num-buffers=2 ! {caps} ! {encode}")
    model = models.save(models.MeanColor(), tmp_path / "m.pt", Card(**models.SMALL_INPUT))
    served = serving.Serving(tmp_path / "a.mkv", 1, None, tmp_path)
    [frame] = served.through("cudaclassify", {"model": model, "backend": "auto"})
    assert (frame.picture.size, frame.stored_size) == (shown, (160, 120))


@pytest.mark.real_gpu
@pytest.mark.parametrize("filters", ["", FILTERS], ids=["plain", "filtered"])
def test_eurosat_is_learnt_and_served_alike(filters, data, tmp_path, capsys):
    archive = data / "training/eurosat6.tar.gz"
    if not archive.exists():
        pytest.skip(f"there is no {archive}")
    with tarfile.open(archive) as pictures_of_land:
        pictures_of_land.extractall(tmp_path, filter="data")
    lossless = as_png(tmp_path.glob("val/*/*"), tmp_path / "png")
    start = time.monotonic()
    assert command("train", tmp_path, "-o", tmp_path / "model.pt", "--filters", filters) == 0
    accuracy = float(re.search(r"with ([\d.]+)% validation", capsys.readouterr().out)[1])
    figures = {"accuracy": accuracy, "seconds": time.monotonic() - start}
    for format, precision in [("RGB", "fp32"), ("Y444", "fp16"), ("NV12", "fp16")]:
        options = verify.Options(format=format, precision=precision)
        figures[format] = vars(verify.verify(tmp_path / "model.pt", lossless, options))
    print(json.dumps(figures))
    assert accuracy >= 90
    assert (figures["RGB"]["agreeing"], figures["RGB"]["largest_difference"]) == (600, 0)
    assert figures["Y444"]["agreeing"] >= 0.99 * 600
