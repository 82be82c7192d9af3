"""Draws the pictures in docs/elements/ with the real elements: ./run python tools/make_pictures.py

It also draws those in examples/kernels/. With names, such as cudasobel or median, it draws only
those filters' and kernels' pictures.

The photos come with scikit-image. A launch by SpaceX and NASA's portrait of Eileen Collins are in
the public domain. The motorcycle is from Middlebury's 2014 stereo data, by Scharstein and others.
"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from skimage.data import data_dir

from cudavision.demo import default_model
from cudavision.export import export

PAGES = Path(__file__).parents[1] / "docs" / "elements"
GALLERY = Path(__file__).parents[1] / "examples" / "kernels"
SIZE = (400, 300)
RIPPLE = (
    "Color pixel(const Frame& in, int x, int y) { return in.sample(x + 8 * sin(y / 9.0f), y); }"
)
# Each element's photo and properties.
FILTERS = {
    "cudaconvolve": ("astronaut.png", ["kernel=emboss"]),
    "cudagaussian": ("rocket.jpg", ["sigma=4"]),
    "cudagray": ("astronaut.png", []),
    "cudahisteq": ("rocket.jpg", ["method=clahe"]),
    "cudakernel": ("rocket.jpg", [f"source={RIPPLE}"]),
    "cudamask": (
        "astronaut.png",
        ["polygons=0.32,0.12 0.56,0.12 0.56,0.48 0.32,0.48", "cover=inside", "mode=pixelate"],
    ),
    "cudaremap": ("rocket.jpg", ["calibration=barrel.json"]),
    "cudasobel": ("astronaut.png", []),
    "cudazoomball": ("rocket.jpg", ["sweep=0", "radius=0.4", "center-y=0.55"]),
}
# Each kernel's photo and `params`.
KERNELS = {
    "bilateral": ("astronaut.png", "radius=6,sigma_space=5,sigma_color=0.3"),
    "chroma_key": ("astronaut.png", "red=0.85,green=0.4,blue=0.25,tolerance=0.07,softness=0.05"),
    "dilate": ("motorcycle_left.png", "radius=2"),
    "erode": ("motorcycle_left.png", "radius=2"),
    "median": ("astronaut.png", ""),
    "unsharp": ("motorcycle_left.png", "amount=3"),
    "vignette": ("astronaut.png", ""),
    "zoom_ball": ("rocket.jpg", "sweep=0,radius=0.4"),
}


def photo(name: str) -> Image.Image:
    return ImageOps.fit(Image.open(Path(data_dir) / name).convert("RGB"), SIZE, centering=(0.5, 0))


def filtered(picture: Image.Image, elements: list[str], folder: Path) -> Image.Image:
    return last_filtered([picture], elements, folder)


def last_filtered(video: list[Image.Image], elements: list[str], folder: Path) -> Image.Image:
    """The video has 25 frames a second."""
    (folder / "in.rgb").write_bytes(b"".join(picture.tobytes() for picture in video))
    source = (
        f"filesrc location=in.rgb ! rawvideoparse format=rgb width={SIZE[0]} height={SIZE[1]} !"
    )
    sink = "! video/x-raw ! filesink location=out.rgb"
    subprocess.run(
        ["gst-launch-1.0", "--quiet", *source.split(), *elements, *sink.split()],
        cwd=folder,
        check=True,
    )
    last = (folder / "out.rgb").read_bytes()[-3 * SIZE[0] * SIZE[1] :]
    return Image.frombytes("RGB", SIZE, last)


def save_pair(element: str, before: Image.Image, after: Image.Image, folder: Path = PAGES) -> None:
    gap = 8
    pair = Image.new("RGB", (before.width + gap + after.width, before.height), "white")
    pair.paste(before)
    pair.paste(after, (before.width + gap, (before.height - after.height) // 2))
    pair.save(folder / f"{element}.jpg", quality=82, optimize=True)


def write_lens(path: Path, coefficients: list[float]) -> None:
    matrix = [300, 0, (SIZE[0] - 1) / 2, 0, 300, (SIZE[1] - 1) / 2, 0, 0, 1]
    path.write_text(json.dumps({"K": matrix, "D": coefficients}))


def rolling_balls(lines: Path) -> list[Image.Image]:
    """Also writes their boxes, for cudareplay."""
    starts_and_steps = [(60, 70, 2.9), (20, 150, 1.2), (370, 205, -2.7), (130, 238, 2.3)]
    video = [Image.new("RGB", SIZE, (58, 66, 74)) for _ in range(90)]
    with lines.open("w") as file:
        for frame, picture in enumerate(video):
            for start, row, step in starts_and_steps:
                x, y = round(start + step * frame), round(row + 14 * math.sin(frame / 13 + row))
                ImageDraw.Draw(picture).ellipse((x + 3, y + 3, x + 24, y + 24), "white")
                box = {"x": x, "y": y, "width": 28, "height": 28}
                line = {"position": frame * 40_000_000, "label": "ball", "box": box}
                print(json.dumps(line), file=file)
    return video


def save_tracking(folder: Path) -> None:
    video = rolling_balls(folder / "balls.jsonl")
    line = "cudareplay location=balls.jsonl ! cudatrack ! cudazones"
    zones = ["lines=gate: 0.66,0.97 0.6,0.1", "zones=pen: 0.06,0.4 0.45,0.43 0.5,0.9 0.1,0.86"]
    after = last_filtered(video, [*line.split(), *zones, "!", "cudaoverlay"], folder)
    save_pair("cudaoverlay-tracks", video[-1], after)


def with_specks(picture: Image.Image) -> Image.Image:
    pixels = np.array(picture)
    chance = np.random.default_rng(0).random(pixels.shape[:2])
    pixels[chance < 0.02], pixels[chance > 0.98] = 0, 255
    return Image.fromarray(pixels)


def save_kernel(name: str, folder: Path) -> None:
    file, params = KERNELS[name]
    before = with_specks(photo(file)) if name == "median" else photo(file)
    element = ["cudakernel", f"location={GALLERY / name}.cu", f'params="{params}"']
    save_pair(name, before, filtered(before, element, folder), GALLERY)


def save_filter(element: str, folder: Path) -> None:
    file, properties = FILTERS[element]
    before = photo(file)
    if element == "cudaremap":  # the photo's own lens is too good to show anything
        before = filtered(before, [element, "calibration=pincushion.json"], folder)
    save_pair(element, before, filtered(before, [element, *properties], folder))


def main(chosen: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_lens(folder / "barrel.json", [-0.3, 0.1, 0, 0, 0])
        write_lens(folder / "pincushion.json", [0.3, 0.17, 0, 0, 0])
        for each in chosen or [*FILTERS, *KERNELS]:
            (save_kernel if each in KERNELS else save_filter)(each, folder)
        if chosen:
            return
        line = "cudazoomball sweep=0 center-x=0.15 radius=0.3 ! cudaclassify top-k=3"
        demo = [*line.split(), f"model={default_model()}", "!", "cudaoverlay"]
        before = photo("rocket.jpg")
        save_pair("cudaoverlay", before, filtered(before, demo, folder))
        save_tracking(folder)
        export("facebook/detr-resnet-50", folder / "detr.onnx")
        line = "cudadetect model=detr.onnx ! cudaoverlay"
        before = photo("motorcycle_left.png")
        save_pair("cudadetect", before, filtered(before, line.split(), folder))
    # The video passes untouched, so this shows the crop that a model with no card gets.
    frame = photo("rocket.jpg")
    save_pair("cudaclassify", frame, ImageOps.fit(frame, (224, 224), Image.Resampling.BILINEAR))


if __name__ == "__main__":
    main(sys.argv[1:])
