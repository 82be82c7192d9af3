"""Inputs for cudavision.watch whose right results are known."""

import numpy as np

from support.detectors import painted
from support.machine import ON_STAND_IN
from support.pipelines import APP_SOURCE, Pipeline

WIDTH, HEIGHT, FRAMES = 128, 96, 30


def boxes_in(index):
    """A red rectangle walks across the middle, and from frame 10 on a green one stands still."""
    return [(8 + 3 * index, 20, 24, 30), (90, 64, 30, 20) if index >= 10 else None]


def picture_of(index):
    return painted(WIDTH, HEIGHT, boxes_in(index)).planes[0]


def write_walk(path, frames=FRAMES):
    """Raw video, which needs no decoder and loses nothing."""
    with Pipeline(f'{APP_SOURCE} ! matroskamux ! filesink location="{path}"') as pipeline:
        for index in range(frames):
            pipeline.push(painted(WIDTH, HEIGHT, boxes_in(index % FRAMES)))
        pipeline.raw.end("in")
        pipeline.finish()
    return path


def rgb_of(frame):
    """As [H,W,3]. The stand-in's memory is the host's, and its work waits until the frame goes."""
    if not ON_STAND_IN or frame._picture.cuda_device() is None:
        return frame.tensor().permute(1, 2, 0).cpu().numpy()
    rgb = np.zeros((3, frame.height, frame.width), np.uint8)
    frame._picture.write_rgb((0, 0, frame.width, frame.height), rgb.ctypes.data, 0)
    frame._picture = None
    return rgb.transpose(1, 2, 0)
