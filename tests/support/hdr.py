"""HDR frames whose SDR colours are known."""

import numpy as np

from support import reference
from support.frames import Frame

WHITE_NITS = 203
CHROMATICITIES = {
    "bt709": [(0.64, 0.33), (0.3, 0.6), (0.15, 0.06)],
    "bt2020": [(0.708, 0.292), (0.17, 0.797), (0.131, 0.046)],
}


def to_xyz(primaries):
    x, y = np.transpose([*CHROMATICITIES[primaries], (0.3127, 0.329)])
    columns = np.array([x, y, 1 - x - y]) / y
    return columns[:, :3] * np.linalg.solve(columns[:, :3], columns[:, 3])


def as_hdr(light, transfer, primaries="bt2020", format="P010_10LE"):
    """A flat frame of BT.709's light, in units of white, by BT.2100's encoding."""
    nits = WHITE_NITS * np.linalg.solve(to_xyz(primaries), to_xyz("bt709") @ light)
    if transfer == "pq":
        root = (nits / 10000) ** (2610 / 16384)
        signal = ((3424 + 2413 * 32 * root) / (4096 + 2392 * 32 * root)) ** (2523 / 32)
    else:
        luminance = np.dot([0.2627, 0.678, 0.0593], nits) / 1000
        scenes = nits / 1000 * luminance ** (1 / 1.2 - 1)
        a = 0.17883277
        high = a * np.log(np.maximum(12 * scenes - 1 + 4 * a, 1e-9)) + 0.5 - a * np.log(4 * a)
        signal = np.where(scenes <= 1 / 12, np.sqrt(3 * scenes), high)
    offsets, spans = reference.yuv_offsets_and_spans(format, True)
    yuv = np.rint(reference.yuv_from_rgb_matrix("bt2020") @ signal * spans + offsets)
    chroma = np.full((8, 16, 2), yuv[1:])
    planes = [np.full((16, 32), yuv[0]), *([chroma] if format == "P010_10LE" else chroma.T.mT)]
    details = {"matrix": "bt2020", "transfer": transfer, "primaries": primaries}
    return Frame.of(format, planes, limited=True, **details)
