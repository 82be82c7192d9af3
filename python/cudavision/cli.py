"""The `cudavision` command."""

import argparse
import sys
from pathlib import Path

from cudavision.errors import CudavisionError

INTERRUPTED = 130


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="cudavision")
    commands = parser.add_subparsers(dest="command", required=True)

    export = commands.add_parser("export", help="make a model file for cudaclassify")
    export.add_argument(
        "source", help="a timm model: its hub name, such as timm/resnet18.a1_in1k, or its folder"
    )
    export.add_argument("-o", "--output", type=Path, default=Path("model.pt"))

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
            from cudavision.export import export

            card = export(arguments.source, arguments.output)
            print(
                f"Wrote {arguments.output}, for an input of {card.input_width}x{card.input_height}"
            )
        else:
            from cudavision.demo import run_demo

            run_demo(arguments.input, arguments.output, arguments.model)
    except (CudavisionError, OSError) as error:
        print(f"cudavision: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
