"""The float64 definitions, written apart from the kernels and on SciPy where it has them.

Each filter takes a Frame and returns unrounded planes of levels. NaN marks a sample left open.
"""

import math

import numpy as np
from scipy import ndimage

from support.frames import PLANES, YUV_FORMATS, Frame, max_level

KR_KB = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}


def floats(frame):
    return [plane.astype(np.float64) for plane in frame.planes]


def steps(frame):
    """Each plane's subsampling, down and across."""
    return [np.array(step) for _, step in PLANES[frame.format]]


def neutral(frame):
    return (frame.max_level + 1) // 2


def black_and_span(frame):
    scale = neutral(frame) // 128
    return (16 * scale, 219 * scale) if frame.limited else (0, frame.max_level)


def luma_and_chroma(frame):
    """One array of the channels that make the luma, with alpha, and a list of the other planes."""
    planes = floats(frame)
    return (np.dstack(planes), []) if frame.is_rgb else (planes[0], planes[1:])


def as_planes(frame, first, chroma):
    """The reverse of luma_and_chroma."""
    return np.dsplit(first, len(frame.planes) - len(chroma)) + chroma


def luma(frame):
    first, _ = luma_and_chroma(frame)
    return (
        first[..., frame.rgb_channels] @ [299, 587, 114] / 1000 if frame.is_rgb else first[..., 0]
    )


def in_gray(frame, levels):
    first, chroma = luma_and_chroma(frame)
    first[..., :3] = levels[..., None]
    return as_planes(frame, first, [np.full_like(plane, neutral(frame)) for plane in chroma])


def with_luma_changed(frame, change):
    first, chroma = luma_and_chroma(frame)
    first[..., :3] = np.clip(first[..., :3] + change[..., None], 0, frame.max_level)
    return as_planes(frame, first, chroma)


def color_on_planes(frame, rgb):
    """For each plane, the levels of its channels. Alpha is opaque."""
    black, span = black_and_span(frame)
    if frame.is_rgb:
        levels = np.full(4, float(frame.max_level))
        levels[frame.rgb_channels] = black + span * np.array(rgb)
    else:
        matrix = frame.matrix if frame.format in YUV_FORMATS else "bt601"
        offsets, spans = yuv_offsets_and_spans(frame.format, frame.limited)
        levels = np.clip(yuv_from_rgb_matrix(matrix) @ rgb * spans + offsets, 0, frame.max_level)
    ends = np.cumsum([channels for channels, _ in PLANES[frame.format]])
    return np.split(levels, ends)[:-1]


def gray(frame):
    return in_gray(frame, luma(frame))


def copy(frame):
    return floats(frame)


def gaussian(frame, sigma=2, size=0, border="replicate"):
    radius = size // 2 if size else math.ceil(3 * sigma)
    mode = {"replicate": "nearest", "reflect101": "mirror"}[border]
    return [
        ndimage.gaussian_filter(plane, sigma / step, mode=mode, radius=radius, axes=(0, 1))
        for plane, step in zip(floats(frame), steps(frame), strict=True)
    ]


def mean_of_each_sample(pixels, step):
    padding = [(0, -length % each) for length, each in zip(pixels.shape, (*step, 1), strict=True)]
    whole = np.pad(pixels, padding, "edge")
    return sum(whole[y :: step[0], x :: step[1]] for y, x in np.ndindex(*step)) / np.prod(step)


def correlated(plane, step, weights, border):
    """The border extends the plane's own samples. They are then repeated to full size."""
    from scipy import signal  # which is slow to import

    mode = {"replicate": "edge", "reflect101": "reflect"}[border]
    anchor = np.array(weights.shape) // 2
    margin = -(-anchor // step)
    padded = np.pad(plane, [*zip(margin, margin, strict=True), (0, 0)], mode)
    full = padded.repeat(step[0], 0).repeat(step[1], 1)
    sums = signal.fftconvolve(full, weights[::-1, ::-1, None], "valid", axes=(0, 1))
    first = margin * step - anchor
    return mean_of_each_sample(sums[tuple(map(slice, first, first + plane.shape[:2] * step))], step)


def in_gamut(frame, y, uv):
    """For Y in 0..1 and U and V in -0.5..0.5, those of the colours with R, G and B clamped."""
    step, matrix = steps(frame)[1], yuv_from_rgb_matrix(frame.matrix)
    full = uv.repeat(step[0], 0).repeat(step[1], 1)[: frame.height, : frame.width]
    yuv = np.clip(np.dstack([y, full]) @ np.linalg.inv(matrix).T, 0, 1) @ matrix.T
    return yuv[..., :1], mean_of_each_sample(yuv[..., 1:], step)


def convolve(frame, weights, normalize=False, offset=0, border="replicate"):
    """Colours are clamped, unless the weights only mix them and so cannot make them overshoot."""
    weights = np.asarray(weights, float)
    weights = weights / weights.sum() if normalize else weights
    darkest, brightest = (offset + weights[side].sum() for side in (weights < 0, weights > 0))
    clamps = max(-darkest, brightest - 1) > 0.25 / frame.max_level
    black, span = black_and_span(frame)
    first, chroma = luma_and_chroma(frame)
    colors = correlated((first[..., :3] - black) / span, steps(frame)[0], weights, border) + offset
    if chroma:
        offsets, spans = yuv_offsets_and_spans(frame.format, frame.limited)
        uv = (np.dstack(chroma) - offsets[1:]) / spans[1:]
        uv = correlated(uv, steps(frame)[1], weights, border)
        if clamps:
            colors, uv = in_gamut(frame, colors, uv)
        chroma = np.dsplit(offsets[1:] + spans[1:] * uv, len(chroma))
    first[..., :3] = black + span * (np.clip(colors, 0, 1) if clamps else colors)
    return [np.clip(plane, 0, frame.max_level) for plane in as_planes(frame, first, chroma)]


def sobel(frame, output="magnitude", scale=1):
    black, span = black_and_span(frame)
    brightness = (luma(frame) - black) / span
    y, x = (ndimage.sobel(brightness, axis, mode="nearest") for axis in (0, 1))
    edges = {"magnitude": np.hypot(x, y), "x": abs(x), "y": abs(y)}[output]
    return in_gray(frame, black + span * np.minimum(edges * scale, 1))


def global_curves(bins, span):
    counts = np.bincount(bins.ravel(), minlength=span + 1)
    up_to, darkest = np.cumsum(counts), counts[bins.min()]
    if darkest == bins.size:
        return np.arange(span + 1.0)[None, None]
    return span * np.maximum(up_to - darkest, 0)[None, None] / (bins.size - darkest)


def clahe_tile_shape(shape, tiles):
    is_padded = shape[0] % tiles or shape[1] % tiles
    return np.array(shape) // tiles + bool(is_padded)


def clahe_curves(bins, span, clip_limit, tiles):
    rows, columns = clahe_tile_shape(bins.shape, tiles)
    padding = [(0, tiles * rows - bins.shape[0]), (0, tiles * columns - bins.shape[1])]
    padded = np.pad(bins, padding, "reflect").reshape(tiles, rows, tiles, columns)
    curves = np.empty((tiles, tiles, span + 1))
    for y, x in np.ndindex(tiles, tiles):
        counts = np.bincount(padded[y, :, x].ravel(), minlength=span + 1)
        if clip_limit:
            counts = np.minimum(counts, max(int(clip_limit * rows * columns / (span + 1)), 1))
            share, remainder = divmod(rows * columns - counts.sum(), span + 1)
            counts += share
            if remainder:
                counts[:: (span + 1) // remainder][:remainder] += 1
        curves[y, x] = np.cumsum(counts) * span / (rows * columns)
    return curves


def histeq(frame, method="global", clip_limit=2, tiles=8, smoothing=0, earlier=()):
    """`earlier` are the frames that came before, which only smoothing looks at."""
    black, span = black_and_span(frame)
    curves = None
    for each in [*earlier, frame]:
        levels = np.floor(luma(each) + 0.5)
        bins = np.clip(levels - black, 0, span).astype(int)
        new = (
            global_curves(bins, span)
            if method == "global"
            else clahe_curves(bins, span, clip_limit, tiles)
        )
        curves = new if curves is None else smoothing * curves + (1 - smoothing) * new
    if method == "global" and not earlier and bins.min() == bins.max():
        return copy(frame)
    among_tiles = np.indices(bins.shape) / clahe_tile_shape(bins.shape, len(curves))[:, None, None]
    heights = ndimage.map_coordinates(
        curves, [*(among_tiles - 0.5), bins], float, 1, mode="nearest"
    )
    return with_luma_changed(frame, black + heights - levels)


def zoomball(
    frame, zoom=2.5, radius=0.5, center_x=0.5, center_y=0.5, interpolation="linear", rows=None
):
    """`rows` limits the result to those of a frame with one plane."""
    result = []
    for plane, sampling in zip(frame.planes, steps(frame), strict=True):
        height, width, channels = plane.shape
        step = sampling[:, None, None]
        pixel = np.array(np.meshgrid(rows or range(height), range(width), indexing="ij"), float)
        center = np.reshape([center_y * frame.height, center_x * frame.width], (2, 1, 1)) / step
        reach = np.hypot(*(pixel - center) * step) / (radius * frame.height)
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


def read_with_black_outside(frame, sources, interpolation):
    """`sources` has the y and the x of the source of each sample of each plane."""
    result = []
    for plane, black, source in zip(
        floats(frame), color_on_planes(frame, (0, 0, 0)), sources, strict=True
    ):
        source = np.clip(np.nan_to_num(source, nan=-2), -2, 1e5)
        snapped = np.rint(source) if interpolation == "nearest" else source
        sampled = np.dstack(
            [
                ndimage.map_coordinates(channel, snapped, float, 1, "grid-constant", outside)
                for channel, outside in zip(plane.transpose(2, 0, 1), black, strict=True)
            ]
        )
        if interpolation == "nearest":
            # Rounding decides which pixel a position that is all but half-way falls into.
            is_half_way = abs(source % 1 - 0.5) < (1e-9 if plane.shape[1] == frame.width else 1e-4)
            sampled[is_half_way.any(axis=0)] = np.nan
        result.append(sampled)
    return result


def remap(frame, map, interpolation="linear"):
    """`map` is H x W x 2, with each pixel's source as x and y.

    A chroma sample moves by the mean of the ways of its first and last pixels, or by the first's
    alone where those differ by 8 pixels or more.
    """
    with np.errstate(invalid="ignore"):
        ways = np.moveaxis(map[..., ::-1], 2, 0) - np.indices(map.shape[:2], float)
        sources = []
        for down, across in steps(frame):
            padding = [(0, 0), (0, -frame.height % down), (0, -frame.width % across)]
            whole = np.pad(ways, padding, "edge")
            first = whole[:, ::down, ::across]
            last = whole[:, down - 1 :: down, across - 1 :: across]
            way = np.where(abs(last - first).sum(axis=0) < 8, (first + last) / 2, first)
            sources.append(np.indices(way.shape[1:]) + way / [[[down]], [[across]]])
    return read_with_black_outside(frame, sources, interpolation)


def warp(frame, source_of, interpolation="linear"):
    """source_of(x, y) gives the sources of arrays of positions, as x and y.

    A chroma sample lies in the middle of its pixels. cudaremap corrects a lens like this.
    """
    sources = []
    for plane, sampling in zip(frame.planes, steps(frame), strict=True):
        step = sampling[:, None, None]
        y, x = np.indices(plane.shape[:2]) * step + (step - 1) / 2
        sources.append((np.array(source_of(x, y))[::-1] - (step - 1) / 2) / step)
    return read_with_black_outside(frame, sources, interpolation)


def most_of_each_sample(pixels, step):
    padding = [(0, -length % each) for length, each in zip(pixels.shape, step, strict=True)]
    whole = np.pad(pixels, padding, "edge")
    return whole.reshape(len(whole) // step[0], step[0], -1, step[1]).max(axis=(1, 3))


def by_cells(patch, counts, mode):
    """The means of counts[0] x counts[1] cells, as squares or as a quadratic B-spline."""
    for axis, count in enumerate(counts):
        pixels = np.arange(patch.shape[axis])
        members = pixels * count // len(pixels) == np.arange(count)[:, None]
        spread = members.T
        if mode == "blur":
            # The outer cells repeat.
            away = abs(
                (pixels[:, None] + 0.5) * count / len(pixels) - np.arange(-1, count + 1) - 0.5
            )
            spline = np.where(away < 0.5, 0.75 - away**2, np.maximum(1.5 - away, 0) ** 2 / 2)
            spread = spline @ np.eye(count)[[0, *range(count), -1]]
        means = np.tensordot(members / members.sum(axis=1, keepdims=True), patch, (1, axis))
        patch = np.moveaxis(np.tensordot(spread, means, 1), 0, axis)
    return patch


def mask(
    frame, region=None, zones=(), boxes=(), cover="outside", mode="fill", color=(0, 0, 0), cells=6
):
    """`region` is H x W in 0..255; zones and boxes are x, y, width and height; `color` is 0..1."""
    size = np.array([frame.height, frame.width])

    def corners(box):
        x, y, width, height = box[:4]
        return np.clip([[y, x], [y + height, x + width]], 0, size)

    def visible_by_size(found):
        visible = [box for box in map(corners, found) if (box[1] > box[0]).all()]
        return sorted(visible, key=lambda box: (np.prod(box[1] - box[0]), *box[0], box[1, 1]))

    insides = [np.zeros(size) if region is None else region / 255]
    for (top, left), (bottom, right) in visible_by_size(boxes):
        insides.append(np.zeros(size))
        insides[-1][top:bottom, left:right] = 1
    patches = visible_by_size(zones) + visible_by_size(boxes)
    result = []
    colors = color_on_planes(frame, color)
    for plane, step, levels in zip(floats(frame), steps(frame), colors, strict=True):
        hiding = np.full_like(plane, levels) if mode == "fill" else plane.copy()
        for first, last in patches if cover == "inside" else [np.array([[0, 0], size])]:
            if mode != "fill":
                sides = last - first
                counts = np.floor(cells * sides / sides.max() + 0.5).astype(int)
                part = tuple(map(slice, first // step, -(-last // step)))
                hiding[part] = by_cells(
                    plane[part], np.maximum(np.minimum(counts, sides // 2), 1), mode
                )
        if cover == "inside":
            weight = np.max([most_of_each_sample(inside, step) for inside in insides], axis=0)
        else:
            weight = np.min([most_of_each_sample(1 - inside, step) for inside in insides], axis=0)
        plane[..., :3] += (weight[..., None] * (hiding - plane))[..., :3]
        result.append(plane)
    return result


def yuv_from_rgb_matrix(matrix):
    kr, kb = KR_KB[matrix]
    y = np.array([kr, 1 - kr - kb, kb])
    return np.array([y, ([0, 0, 1] - y) / (2 - 2 * kb), ([1, 0, 0] - y) / (2 - 2 * kr)])


def yuv_offsets_and_spans(format, limited):
    scale = (max_level(format) + 1) // 256
    offsets = np.array([16 * limited, 128, 128]) * scale
    return offsets, np.array([219, 224, 224]) * scale if limited else np.full(3, max_level(format))


def to_rgb(frame):
    """In 0..1, with each chroma sample repeated over the pixels that it covers."""
    first, chroma = luma_and_chroma(frame)
    if frame.format in YUV_FORMATS:
        down, across = steps(frame)[1]
        chroma = np.dstack(chroma).repeat(down, 0).repeat(across, 1)[: frame.height, : frame.width]
        offsets, spans = yuv_offsets_and_spans(frame.format, frame.limited)
        yuv = (np.dstack([first, chroma]) - offsets) / spans
        return np.clip(yuv @ np.linalg.inv(yuv_from_rgb_matrix(frame.matrix)).T, 0, 1)
    black, span = black_and_span(frame)
    channels = frame.rgb_channels if frame.is_rgb else [0, 0, 0]
    return np.clip((first[..., channels] - black) / span, 0, 1)


def encode_yuv(format, rgb, matrix, limited):
    """An 8-bit RGB picture as a 4:2:0 Frame."""
    offsets, spans = yuv_offsets_and_spans(format, limited)
    weights = yuv_from_rgb_matrix(matrix).T * spans / 255
    even = np.pad(rgb, [(0, len(rgb) % 2), (0, rgb.shape[1] % 2), (0, 0)], "edge")
    means = sum(even[y::2, x::2] / 4 for y, x in np.ndindex(2, 2))
    chroma = means @ weights[:, 1:] + offsets[1:]
    planes = [
        rgb @ weights[:, 0] + offsets[0],
        *([chroma] if format == "NV12" else np.dsplit(chroma, 2)),
    ]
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
