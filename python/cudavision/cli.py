"""The `cudavision` command."""

import argparse
import io
import shlex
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
    from cudavision.messages import say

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
    if isinstance(card, DetectorCard) and not limit and arguments.output.suffix != ".pt2":
        package = shlex.quote(str(arguments.output.with_suffix(".pt2")))
        say(f"For the fastest form, export on the GPU with: --precision fp16 -o {package}")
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


def add_recording_options(
    command: argparse.ArgumentParser, *, needs_output: bool, films_photos: bool
) -> None:
    command.add_argument(
        "-o",
        "--output",
        type=Path,
        required=needs_output,
        metavar="VIDEO",
        help="a video (.mp4, .mov, .mkv, .webm, .ts), a photo (.jpg, .png), or a folder's folder",
    )
    command.add_argument("--no-sound", action="store_true", help="leave the sound out")
    command.add_argument(
        "--duration",
        type=within(0.1, 86400.0 * 366),
        metavar="SECONDS",
        help="of a camera's video (default: until Ctrl-C)"
        + (", or a photo's (default: 5)" if films_photos else ""),
    )


def add_run_options(run: argparse.ArgumentParser) -> None:
    run.add_argument("source", help="a video, a photo, a folder of them, or a camera")
    run.add_argument("chain", help='elements, as in "cudadetect model=m.onnx ! cudaoverlay"')
    add_recording_options(run, needs_output=False, films_photos=True)
    run.add_argument(
        "--segment",
        type=within(1.0, 86400.0),
        metavar="SECONDS",
        help="cut a camera's video into numbered files of this length",
    )
    run.add_argument("--results", metavar="FILE", help="for JSON lines; or mqtt://, http:// or -")
    run.add_argument("--types", help="of those lines, such as event (default: class,object,event)")
    run.add_argument("--print-line", action="store_true", help="print the launch line, and run it")
    run.add_argument("--dry-run", action="store_true", help="only print the launch line")


def run_chain(arguments: argparse.Namespace) -> None:
    from cudavision.run import Options, run

    run(arguments.source, arguments.chain, filled(Options, arguments))


def add_redact_options(redact: argparse.ArgumentParser) -> None:
    redact.add_argument("source", help="a video, a photo, a folder of them, or a camera")
    add_recording_options(redact, needs_output=True, films_photos=False)
    finding = redact.add_argument_group("what is hidden")
    finding.add_argument("--model", type=Path, help="a detector (default: YuNet, downloaded)")
    finding.add_argument("--classes", help="such as face,plate (default: all of the model's)")
    finding.add_argument("--head", help="the model's family, if the file does not tell")
    finding.add_argument("--threshold", type=within(0.05, 1.0), default=0.5, help="default: 0.5")
    finding.add_argument("--tiles", help="such as 3x2 (default: one for each 960 pixels)")
    hiding = redact.add_argument_group("how it is hidden")
    hiding.add_argument("--mode", choices=["pixelate", "blur", "fill"], default="pixelate")
    hiding.add_argument(
        "--margin", type=within(0.0, 4.0), default=0.3, help="as a share of a box (default: 0.3)"
    )
    hiding.add_argument(
        "--hold",
        type=within(0.0, 60.0),
        default=1.0,
        metavar="SECONDS",
        help="before an object is first seen, and after it is last seen (default: 1)",
    )


def run_redact(arguments: argparse.Namespace) -> None:
    from cudavision.redact import Options, redact

    redact(arguments.source, filled(Options, arguments))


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
    "run": ("take a video or a camera through elements, and record", add_run_options, run_chain),
    "redact": ("hide the faces in a video", add_redact_options, run_redact),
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
