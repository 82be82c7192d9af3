"""The main job: decode, zoom ball, classify, draw the result, encode."""

import sys
import time
import zlib
from collections import defaultdict
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from PIL import ExifTags, Image

from cudavision.doctor import has_usable_gpu
from cudavision.encoding import NO_B_FRAMES, X264, encoder_for
from cudavision.errors import CudavisionError
from cudavision.files import cache_folder, check_apart, replacing
from cudavision.launch import command_for
from cudavision.media import open_photo
from cudavision.pipeline import Pipeline, Result
from cudavision.plugins import plugin_path

DEFAULT_MODEL = "timm/resnet18.a1_in1k"
PHOTO_SECONDS = 5
CLASSES_SHOWN = 5
# H.264 players and NVENC stop at 4096. H.264 in 4:2:0 also needs even sizes.
LONGEST_PHOTO_SIDE = 3840


def run_demo(source: Path | None, output: Path, model: Path | None) -> None:
    if source is None:
        source = Path(str(files("skimage") / "data" / "chelsea.png"))
        print("Input: scikit-image's photo of Chelsea the cat (Stefan van der Walt, CC0)")
    if not source.is_file():
        raise CudavisionError(f"There is no file {source}. Give a video or a photo.")
    check_apart([output], filter(None, [source, model]))

    plugin_path()  # if they are missing, this says so before the model is downloaded
    with replacing(output) as unfinished:
        decoding, readable, length = decoding_of(source)
        paths = {
            "cudaurisrc": {"uri": readable},
            "cudaclassify": {"model": model or default_model()},
            "filesink": {"location": output},
        }
        encoder, remark = encoder_for(decoding, {"cudaurisrc": paths["cudaurisrc"]})
        if encoder == X264 and length is None:
            encoder += NO_B_FRAMES
        print(remark)
        line = (
            f"{decoding} ! cudazoomball ! cudaclassify ! cudaoverlay ! queue ! {encoder} "
            "! mp4mux ! filesink"
        )
        print(f"Launch line:\n  {command_for(line, paths)}", flush=True)
        with Pipeline(line, paths | {"filesink": {"location": unfinished}}) as pipeline:
            report = Report(lambda: length or pipeline.elements["cudaurisrc"].duration())
            pipeline.run(warn, report.add)
        if report.frames == 0:
            raise CudavisionError(f"No frame of {source} could be decoded.")
    report.finish()
    print(f"Wrote {output}")


def warn(element: str, text: str) -> None:
    print(f"Warning: {element}: {text}", flush=True)


def default_model() -> Path:
    path = cache_folder() / f"{Path(DEFAULT_MODEL).name}.pt"
    if not path.exists():
        print(f"Getting the model {DEFAULT_MODEL} (47 MB, once)", flush=True)
        from cudavision.export import export

        export(DEFAULT_MODEL, path)
    return path


def decoding_of(source: Path) -> tuple[str, Path, int | None]:
    """The elements up to upright NV12 frames, the file that they read, and a photo's length."""
    memory = "video/x-raw(memory:CUDAMemory)" if has_usable_gpu() else "video/x-raw"
    photo = open_photo(source)
    if photo is None:
        caps = f"{memory},format=NV12,width=[2,16384,2],height=[2,16384,2]"
        return f"cudaurisrc ! {caps}", source, None

    if not suits_the_source(source):
        # Kept, so that the printed launch line can be run again.
        source = cache_folder() / f"photo-{photo.width}-{zlib.crc32(photo.tobytes()):08x}.png"
        with replacing(source) as unfinished:
            photo.save(unfinished, "PNG", compress_level=1, icc_profile=None)
    scale = min(LONGEST_PHOTO_SIDE / max(photo.size), 1)
    width, height = (max(round(scale * side) // 2 * 2, 2) for side in photo.size)
    size = f"width={width},height={height},pixel-aspect-ratio=1/1"
    caps = f"{memory},format=NV12,colorimetry=bt709,{size}"
    return f"cudaurisrc duration={PHOTO_SECONDS} ! {caps}", source, PHOTO_SECONDS * 10**9


def suits_the_source(photo: Path) -> bool:
    with Image.open(photo) as stored:
        is_turned = stored.getexif().get(ExifTags.Base.Orientation, 1) != 1
        return stored.format in ("JPEG", "MPO") or (stored.format == "PNG" and not is_turned)


class Report:
    """Prints the back end and the progress as results come, and the classes at the end."""

    def __init__(self, length: Callable[[], int | None]) -> None:
        self.frames = 0
        self.length = length  # in nanoseconds; a video tells it only once it plays
        self.confidences: dict[str, list[float]] = defaultdict(list)
        self.on_terminal = sys.stdout.isatty()
        self.next_update = 0.0

    def add(self, result: Result) -> None:
        device, label, confidence = result["device"], result["label"], result["confidence"]
        if self.frames == 0:
            print("Back end: " + ("CPU" if device == "cpu" else f"GPU ({device})"))
        self.frames += 1
        self.confidences[label].append(confidence)
        if time.monotonic() >= self.next_update:
            self.next_update = time.monotonic() + (0.1 if self.on_terminal else 2)
            length = self.length()
            done = f"{min(result['pts'] / length, 1):4.0%} " if length else ""
            line = f"{done}frame {self.frames}: {label} ({confidence:.0%})"
            print(line, end="\x1b[K\r" if self.on_terminal else "\n", flush=True)

    def finish(self) -> None:
        print(("\x1b[K" if self.on_terminal else "") + f"Classes in {self.frames} frames:")
        commonest = sorted(self.confidences.items(), key=lambda entry: -len(entry[1]))
        for label, values in commonest[:CLASSES_SHOWN]:
            print(f"  {len(values):6} {label} (mean confidence {sum(values) / len(values):.0%})")
