"""The `cudavision` command."""

import argparse
import sys
from pathlib import Path

from cudavision.errors import CudavisionError

INTERRUPTED = 130


def input_size(text: str) -> tuple[int, int]:
    width, _, height = text.lower().partition("x")
    return int(width), int(height or width)


def three_numbers(text: str) -> list[float]:
    numbers = [float(part) for part in text.strip("[]()").split(",")]
    if len(numbers) not in (1, 3):
        raise ValueError(text)
    return numbers * (3 // len(numbers))


def add_export_options(export: argparse.ArgumentParser) -> None:
    export.add_argument(
        "source",
        help="a hub name or folder of timm or Hugging Face, torchvision:resnet50, or model.py:name",
    )
    export.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("model.pt"),
        help="TorchScript, or with .pt2 an AOTInductor package",
    )
    export.add_argument("--weights", type=Path, help="a state_dict or safetensors file to load")
    export.add_argument("--labels", type=Path, help="a text file with one label a line")
    export.add_argument("--precision", choices=["fp32", "fp16"], default="fp32")
    export.add_argument("--device", choices=["cuda", "cpu"], help="of a package (default: the GPU)")
    card = export.add_argument_group(
        "the input, by default as the source says, or else as ImageNet"
    )
    card.add_argument("--input-size", type=input_size, metavar="WxH")
    card.add_argument("--resize", choices=["crop", "stretch", "letterbox"])
    card.add_argument("--mean", type=three_numbers, metavar="R,G,B")
    card.add_argument("--std", type=three_numbers, metavar="R,G,B")
    export.add_argument(
        "--scores", choices=["logits", "probabilities"], help="what the model returns"
    )


def run_export(arguments: argparse.Namespace) -> None:
    from cudavision.export import Options, export

    width, height = arguments.input_size or (None, None)
    given = {"input_width": width, "input_height": height, "output": arguments.scores}
    given |= {name: getattr(arguments, name) for name in ["resize", "mean", "std"]}
    options = Options(
        weights=arguments.weights,
        labels=arguments.labels,
        card={name: value for name, value in given.items() if value is not None},
        is_half=arguments.precision == "fp16",
        device=arguments.device,
    )
    card = export(arguments.source, arguments.output, options)
    print(f"Wrote {arguments.output}, for an input of {card.input_width}x{card.input_height}")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="cudavision")
    commands = parser.add_subparsers(dest="command", required=True)
    add_export_options(commands.add_parser("export", help="make a model file for cudaclassify"))

    demo = commands.add_parser("demo", help="decode, zoom ball, classify and encode")
    demo.add_argument("input", type=Path, nargs="?", help="a video or a photo (default: a cat)")
    demo.add_argument("output", type=Path, nargs="?", default=Path("demo.mp4"))
    demo.add_argument("--model", type=Path, help="a model file (default: ResNet-18, downloaded)")
    return parser


def main() -> int:
    arguments = make_parser().parse_args()
    try:
        # Imported on use, as torch takes seconds to load.
        if arguments.command == "export":
            run_export(arguments)
        else:
            from cudavision.demo import run_demo

            run_demo(arguments.input, arguments.output, arguments.model)
    except (CudavisionError, OSError) as error:
        print(f"cudavision: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
