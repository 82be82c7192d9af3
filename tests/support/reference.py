"""The float64 definitions, written apart from the kernels and on SciPy where it has them.

Each filter takes a Frame and returns unrounded planes. NaN marks a sample left open.
"""

import math

import numpy as np
from scipy import ndimage

from support.frames import PLANES, YUV_FORMATS, Frame

KR_KB = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}


def floats(frame):
    return [plane.astype(np.float64) for plane in frame.planes]


def black_and_span(frame):
    return (16, 219) if frame.limited else (0, 255)


def luma(frame):
    first = floats(frame)[0]
    return (
        first[..., frame.rgb_channels] @ [299, 587, 114] / 1000 if frame.is_rgb else first[..., 0]
    )


def copy(frame):
    return floats(frame)


def gaussian(frame, sigma=2, size=0, border="replicate"):
    radius = size // 2 if size else math.ceil(3 * sigma)
    mode = {"replicate": "nearest", "reflect101": "mirror"}[border]
    return [
        ndimage.gaussian_filter(plane, sigma / step, mode=mode, radius=radius, axes=(0, 1))
        for plane, (_, step) in zip(floats(frame), PLANES[frame.format], strict=True)
    ]


def sobel(frame, output="magnitude", scale=1):
    black, span = black_and_span(frame)
    brightness = (luma(frame) - black) / span
    y, x = (ndimage.sobel(brightness, axis, mode="nearest") for axis in (0, 1))
    edges = {"magnitude": np.hypot(x, y), "x": abs(x), "y": abs(y)}[output]
    first, *chroma = floats(frame)
    first[..., :3] = black + span * np.minimum(edges * scale, 1)[..., None]
    return [first, *(np.full_like(plane, 128) for plane in chroma)]


def histeq(frame):
    black, span = black_and_span(frame)
    levels = np.floor(luma(frame) + 0.5)
    visible = np.clip(levels, black, black + span)
    up_to = np.searchsorted(np.sort(visible, axis=None), visible, side="right")
    darkest = up_to.min()
    first, *chroma = floats(frame)
    if darkest < levels.size:
        change = black + span * (up_to - darkest) / (levels.size - darkest) - levels
        first[..., :3] = np.clip(first[..., :3] + change[..., None], 0, 255)
    return [first, *chroma]


def zoomball(
    frame, zoom=2.5, radius=0.5, center_x=0.5, center_y=0.5, interpolation="linear", rows=None
):
    """`rows` limits the result to those of a frame with one plane."""
    result = []
    for plane, (_, step) in zip(frame.planes, PLANES[frame.format], strict=True):
        height, width, channels = plane.shape
        pixel = np.array(np.meshgrid(rows or range(height), range(width), indexing="ij"), float)
        center = np.reshape([center_y * frame.height, center_x * frame.width], (2, 1, 1)) / step
        reach = np.hypot(*(pixel - center)) * step / (radius * frame.height)
        magnification = 1 + (zoom - 1) * np.cos(np.minimum(reach, 1) * np.pi / 2)
        exact = np.where(reach < 1, center + (pixel - center) / magnification, pixel)
        source = np.clip(exact, 0, np.reshape([height - 1, width - 1], (2, 1, 1)))
        if interpolation == "nearest":
            sampled = plane[tuple(source.astype(int))].astype(float)
            # Rounding decides which pixel a position that is all but whole falls into.
            on_edge = (abs(exact - np.rint(exact)) < 1e-9) & (pixel != center) & (reach < 1 + 1e-9)
            sampled[on_edge.any(axis=0)] = np.nan
        else:
            sampled = np.dstack(
                [
                    ndimage.map_coordinates(plane[..., index], source, float, 1, mode="nearest")
                    for index in range(channels)
                ]
            )
        result.append(sampled)
    return result


def yuv_from_rgb_matrix(matrix):
    kr, kb = KR_KB[matrix]
    y = np.array([kr, 1 - kr - kb, kb])
    return np.array([y, ([0, 0, 1] - y) / (2 - 2 * kb), ([1, 0, 0] - y) / (2 - 2 * kr)])


def yuv_offsets_and_spans(limited):
    return ([16, 128, 128], [219, 224, 224]) if limited else ([0, 128, 128], [255, 255, 255])


def to_rgb(frame):
    """In 0..1, with each chroma sample repeated over the pixels that it covers."""
    first, *chroma = floats(frame)
    if frame.format in YUV_FORMATS:
        chroma = np.dstack(chroma).repeat(2, 0).repeat(2, 1)[: frame.height, : frame.width]
        offsets, spans = yuv_offsets_and_spans(frame.limited)
        yuv = (np.dstack([first, chroma]) - offsets) / spans
        return np.clip(yuv @ np.linalg.inv(yuv_from_rgb_matrix(frame.matrix)).T, 0, 1)
    black, span = black_and_span(frame)
    channels = frame.rgb_channels if frame.is_rgb else [0, 0, 0]
    return np.clip((first[..., channels] - black) / span, 0, 1)


def encode_yuv(format, rgb, matrix, limited):
    """An 8-bit RGB picture as a 4:2:0 Frame."""
    offsets, spans = yuv_offsets_and_spans(limited)
    yuv = rgb / 255 @ yuv_from_rgb_matrix(matrix).T * spans + offsets
    even = np.pad(yuv[..., 1:], [(0, len(rgb) % 2), (0, rgb.shape[1] % 2), (0, 0)], "edge")
    chroma = even.reshape(len(even) // 2, 2, -1, 2, 2).mean(axis=(1, 3))
    planes = [yuv[..., 0], *([chroma] if format == "NV12" else np.dsplit(chroma, 2))]
    planes = [np.clip(np.rint(plane), 0, 255) for plane in planes]
    return Frame.of(format, planes, matrix=matrix, limited=limited)


def model_input(
    frame,
    width=224,
    height=224,
    resize="crop",
    crop_fraction=1,
    interpolation="bilinear",
    mean=(0.485, 0.456, 0.406),
    std=(0.229, 0.224, 0.225),
):
    """By torchvision, in float64."""
    import torch
    from torchvision.transforms import InterpolationMode, functional

    size = [int(height / crop_fraction), int(width / crop_fraction)]
    covering = sorted([(size[0], frame.height), (size[1], frame.width)], key=lambda s: s[0] / s[1])
    if resize == "crop" and width == height:
        size = size[:1]
    elif resize != "stretch":
        target, source = covering[resize == "crop"]
        whole = int if resize == "crop" else round
        size = [max(whole(side * target / source), 1) for side in (frame.height, frame.width)]
    picture = torch.from_numpy(to_rgb(frame)).permute(2, 0, 1)
    mode = InterpolationMode(interpolation)
    if size[1:] == [1]:  # torch gives every row of a single column the first one's value
        resized = functional.resize(picture.mT, size[::-1], mode, antialias=True).mT
    else:
        resized = functional.resize(picture, size, mode, antialias=True)
    cropped = functional.center_crop(resized.clamp(0, 1), [height, width])
    return functional.normalize(cropped, mean, std).numpy()
