"""The `cudavision` command."""

import argparse
import io
import sys
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from cudavision.card import DetectorCard, DetectorResize, Resize
from cudavision.errors import CudavisionError
from cudavision.files import in_utf8, source_in_utf8
from cudavision.option_types import (
    format_name,
    input_size,
    positive,
    rate,
    seed,
    three_numbers,
    within,
)
from cudavision.plugins import plugin_path
from cudavision.signals import Signalled, ending_as_on_ctrl_c

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

INTERRUPTED = 130


def filled[Options: DataclassInstance](
    kind: type[Options], arguments: argparse.Namespace
) -> Options:
    return kind(**{field.name: getattr(arguments, field.name) for field in fields(kind)})


def add_device_option(command: argparse._ActionsContainer) -> None:
    command.add_argument("--device", choices=["cuda", "cpu"], help="default: the GPU, if any")


def add_detector_options(command: argparse.ArgumentParser) -> None:
    detectors = command.add_argument_group("for a detector, as the properties of cudadetect")
    detectors.add_argument("--threshold", type=within(0.0, 1.0), help="default: 0.5")
    detectors.add_argument("--head", help="its family, if the file does not tell")


def add_output_options(command: argparse.ArgumentParser, resizes: tuple[str, ...]) -> None:
    command.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("model.pt"),
        help="TorchScript, or with .pt2 an AOTInductor package, or with .onnx ONNX",
    )
    command.add_argument(
        "--filters", default="", help='after the resize, as in "cudagaussian sigma=1 ! cudahisteq"'
    )
    command.add_argument("--input-size", type=input_size, metavar="WxH")
    command.add_argument("--resize", choices=resizes)


def add_export_options(export: argparse.ArgumentParser) -> None:
    export.add_argument(
        "source",
        type=source_in_utf8,
        help="a hub name or folder of timm or Hugging Face, torchvision:resnet50, or model.py:name",
    )
    add_output_options(export, get_args(DetectorResize))
    export.add_argument("--weights", type=in_utf8, help="a state_dict or safetensors file to load")
    export.add_argument("--labels", type=Path, help="a label file, as for cudaclassify")
    export.add_argument("--precision", choices=["fp32", "fp16"], default="fp32")
    export.add_argument("--device", choices=["cuda", "cpu"], help="of a package (default: the GPU)")
    for name in ["--mean", "--std"]:
        export.add_argument(
            name, type=three_numbers, metavar="R,G,B", help="default: the source's, or ImageNet's"
        )
    export.add_argument(
        "--scores",
        choices=["logits", "probabilities", "multi-label"],
        help="what a classifier returns; multi-label is a logit for each class on its own",
    )
    detectors = export.add_argument_group("for a detector")
    detectors.add_argument("--head", help="the family of your own module, such as yolov8 or detr")
    detectors.add_argument("--channels", choices=["rgb", "bgr"], help="their order in the input")
    detectors.add_argument("--padding", type=within(0, 255), help="the grey around a letterbox")


def run_export(arguments: argparse.Namespace) -> None:
    from cudavision.export import Options, export

    width, height = arguments.input_size or (None, None)
    given = {"input_width": width, "input_height": height, "output": arguments.scores}
    given |= {"filters": arguments.filters or None}
    for name in ["resize", "mean", "std", "channels", "padding"]:
        given[name] = getattr(arguments, name)
    options = Options(
        weights=arguments.weights,
        labels=arguments.labels,
        head=arguments.head,
        card={name: value for name, value in given.items() if value is not None},
        is_half=arguments.precision == "fp16",
        device=arguments.device,
    )
    card = export(arguments.source, arguments.output, options)
    limit = "up to " if isinstance(card, DetectorCard) and card.takes_any_size else ""
    size = f"{limit}{card.input_width}x{card.input_height}"
    print(f"Wrote {arguments.output}, for an input of {size}")
    if arguments.weights and not card.labels:
        print("Its classes have only numbers. To name them, give --labels.")


def add_train_options(train: argparse.ArgumentParser) -> None:
    train.add_argument(
        "data", type=Path, nargs="?", help="a folder of class folders (default: a sample set)"
    )
    add_output_options(train, get_args(Resize))
    train.add_argument("--model", help="a timm model to fine-tune (default: a small new CNN)")
    train.add_argument("--epochs", type=positive, help="default: 60, or 10 on the sample set")
    train.add_argument("--batch-size", type=positive, default=64)
    train.add_argument("--learning-rate", type=rate, help="default: 0.003, or 0.0005 with --model")
    train.add_argument("--augment", choices=["mirror", "turn", "shift", "none"], default="mirror")
    train.add_argument("--seed", type=seed, default=0)
    train.add_argument("--restart", action="store_true", help="do not resume from a checkpoint")
    add_device_option(train)


def run_train(arguments: argparse.Namespace) -> None:
    from cudavision.training import Options, train

    arguments.epochs = arguments.epochs or (Options.epochs if arguments.data else 10)
    options = filled(Options, arguments)
    try:
        outcome = train(
            arguments.data, arguments.output, options, arguments.device, arguments.restart
        )
    except KeyboardInterrupt:
        print(
            "\nInterrupted. The same command goes on after the last whole epoch.", file=sys.stderr
        )
        raise
    print(f"Wrote {arguments.output}, with {outcome.history[-1].accuracy:.1%} validation accuracy")


def add_predict_options(predict: argparse.ArgumentParser) -> None:
    predict.add_argument("model", type=in_utf8)
    predict.add_argument("images", type=Path, nargs="+", help="pictures, or folders of them")
    predict.add_argument("--top-k", type=positive, help="default: one class, or all objects")
    add_device_option(predict)
    add_detector_options(predict)


def run_predict(arguments: argparse.Namespace) -> None:
    from cudavision.predict import Options, predict

    predict(arguments.model, arguments.images, filled(Options, arguments))


def add_verify_options(verify: argparse.ArgumentParser) -> None:
    verify.add_argument("model", type=in_utf8)
    verify.add_argument("input", type=Path, help="a video, a picture, or a folder of pictures")
    verify.add_argument("--frames", type=positive, help="at most (default: 1000, detectors 100)")
    verify.add_argument("--format", type=format_name, help="of the pipeline's frames, such as NV12")
    verify.add_argument("--precision", choices=["fp32", "fp16"], default="fp32")
    add_device_option(verify)
    add_detector_options(verify)


def run_verify(arguments: argparse.Namespace) -> None:
    from cudavision.verify import Options, verify

    options = filled(Options, arguments)
    print(verify(arguments.model, arguments.input, options))


def add_demo_options(demo: argparse.ArgumentParser) -> None:
    demo.add_argument("input", type=Path, nargs="?", help="a video or a photo (default: a cat)")
    demo.add_argument("output", type=Path, nargs="?", default=Path("demo.mp4"))
    demo.add_argument("--model", type=Path, help="a model file (default: ResNet-18, downloaded)")


def run_demo(arguments: argparse.Namespace) -> None:
    from cudavision import demo

    demo.run_demo(arguments.input, arguments.output, arguments.model)


def add_doctor_options(doctor: argparse.ArgumentParser) -> None:
    doctor.add_argument(
        "line", nargs=argparse.REMAINDER, help="a launch line: where do its frames leave the GPU?"
    )


def run_doctor(arguments: argparse.Namespace) -> None:
    from cudavision.crossings import report_crossings
    from cudavision.doctor import has_usable_gpu, report_machine

    if arguments.line:
        report_crossings(arguments.line, has_usable_gpu())
    else:
        report_machine()


def add_fleet_options(fleet: argparse.ArgumentParser) -> None:
    fleet.add_argument("sources", type=Path, help="a list of cameras or videos, or a folder")
    fleet.add_argument("--chain", help='elements, as in "cudadetect model=m.onnx ! cudatrack"')
    fleet.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="SETTING",
        help="such as cudaurisrc.transport=tcp. A column of that name sets it for each source",
    )
    to = fleet.add_argument_group("where the results go, and which, as for cudareport")
    to.add_argument("--out", type=Path, metavar="DIR", help="shared by all nodes")
    to.add_argument("--send", metavar="ADDRESS", help="mqtt://broker/site/{name}, or a webhook")
    to.add_argument("--password-file", type=Path, help="the password or token for --send")
    to.add_argument("--types", help="default: class,object,event")
    to.add_argument("--emit", choices=["all", "change"], default="all")
    to.add_argument("--min-duration", type=within(0.0, 86400.0), default=0.0)
    where = fleet.add_argument_group("where it runs")
    where.add_argument("--address", help="HOST:PORT of a Ray cluster, or auto (default: start one)")
    add_device_option(where)
    where.add_argument("--workers", type=within(1, 10_000), help="default: one for each GPU")
    streams = within(1, 1000)
    where.add_argument("--cameras-per-worker", type=streams, help="default: twice an even share")
    where.add_argument("--files-per-worker", type=streams, help="default: 32, or on a CPU 4")
    where.add_argument("--metrics-port", type=within(1, 65535), help="of a local Ray")
    what = fleet.add_argument_group("in place of --chain, a cudaclassify with these properties")
    what.add_argument("--model", type=Path, help="sent to every worker")
    what.add_argument("--filters", default="", help='before it, as in "cudagaussian ! cudahisteq"')
    what.add_argument("--labels", type=Path)
    what.add_argument("--top-k", type=within(1, 1000), default=1)
    what.add_argument("--threshold", type=within(0.0, 1.0), default=0.0)
    what.add_argument("--interval", type=within(1, 1_000_000), default=1)
    what.add_argument("--precision", choices=["auto", "fp16", "fp32"], default="auto")


def run_fleet(arguments: argparse.Namespace) -> None:
    if not all(map(find_spec, ["ray", "bs4"])):
        raise CudavisionError("fleet needs Ray: pip install 'ray[default]' beautifulsoup4")
    from cudavision.fleet import command
    from cudavision.fleet.layout import Recipe

    command.run_fleet(filled(command.Options, arguments), filled(Recipe, arguments))


def print_plugin_path(_: argparse.Namespace) -> None:
    print(plugin_path())


# Each imports what it needs when it runs, as some libraries take seconds to load.
COMMANDS = {
    "demo": ("decode, zoom ball, classify and encode", add_demo_options, run_demo),
    "export": ("make a model file for cudaclassify or cudadetect", add_export_options, run_export),
    "train": ("train a model on a folder of pictures", add_train_options, run_train),
    "predict": ("print the class or the objects of each picture", add_predict_options, run_predict),
    "verify": ("compare an element with the Python path", add_verify_options, run_verify),
    "fleet": ("run a chain on many cameras or files, on Ray", add_fleet_options, run_fleet),
    "plugin-path": (
        "print the plugins' folder, for GST_PLUGIN_PATH",
        lambda _: None,
        print_plugin_path,
    ),
    "doctor": ("check this machine, or a launch line", add_doctor_options, run_doctor),
}


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="cudavision")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (summary, add_options, run) in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        add_options(command)
        command.set_defaults(run=run)
    arguments = parser.parse_args(words)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")  # a file's name need not be UTF-8
    try:
        with ending_as_on_ctrl_c():
            arguments.run(arguments)
    except (CudavisionError, OSError) as error:
        print(f"cudavision: {error}", file=sys.stderr)
        return 1
    except Signalled as signalled:
        return 128 + int(signalled.args[0])  # as a shell reports it
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
