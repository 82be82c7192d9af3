"""The operations in PyTorch and torchvision on the GPU, on planes of channels x rows x columns."""

import numpy as np
import torch
from torch.nn import functional
from torchvision.transforms.v2 import functional as vision

from bench.cases import CROP_FRACTION, MEAN, STD, Peer
from support import reference

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def on_device(array):
    return torch.from_numpy(np.ascontiguousarray(array)).to(DEVICE)


class Torch(Peer):
    def __init__(self, frame):
        super().__init__(frame)
        self.dtype = torch.uint8 if self.white == 255 else torch.int16

    def load(self, planes):
        return [
            on_device(plane.transpose(2, 0, 1).astype(np.int16)).to(self.dtype) for plane in planes
        ]

    @staticmethod
    def unload(planes):
        return [
            (plane if plane.is_floating_point() else plane.permute(1, 2, 0)).cpu().numpy()
            for plane in planes
        ]

    @staticmethod
    def seconds(work):
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        work()
        stop.record()
        stop.synchronize()
        return start.elapsed_time(stop) / 1000

    def levels(self, floats):
        return floats.round_().clamp_(0, self.white).to(self.dtype)

    def luma(self, planes):
        return vision.rgb_to_grayscale(planes[0][:3].float()) if self.is_rgb else planes[0]

    def in_gray(self, function):
        def run(planes):
            levels = function(self.luma(planes))
            if self.is_rgb:
                return [torch.cat([levels.expand(3, -1, -1), planes[0][3:]])]
            return [levels, *(torch.full_like(plane, self.neutral) for plane in planes[1:])]

        return [run]

    def gaussian(self, sigma, size):
        def weights(step):
            curve = torch.exp(-0.5 * ((torch.arange(size) - size // 2) * step / sigma) ** 2)
            return (curve / curve.sum()).to(DEVICE)

        def blur(plane, taps):
            padded = functional.pad(plane[:, None].float(), [size // 2] * 4, "replicate")
            rows = functional.conv2d(padded, taps.view(1, 1, 1, -1))
            return self.levels(functional.conv2d(rows, taps.view(1, 1, -1, 1))[:, 0])

        taps = list(map(weights, self.steps))
        return [lambda planes: list(map(blur, planes, taps))]

    def sobel(self):
        across = torch.tensor([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]], device=DEVICE)
        both = torch.stack([across, across.T])[:, None]

        def edges(luma):
            x, y = functional.conv2d(functional.pad(luma.float(), [1] * 4, "replicate"), both)
            return self.levels(torch.hypot(x, y)[None])

        return self.in_gray(edges)

    def histeq(self):
        def run(planes):
            luma = self.levels(self.luma(planes)) if self.is_rgb else planes[0]
            up_to = torch.bincount(luma.flatten(), minlength=self.white + 1).cumsum(0)
            darkest = up_to[luma.min().long()]
            curve = self.levels((up_to - darkest) * (self.white / (luma.numel() - darkest)))
            equalised = curve[luma.int()]
            if self.is_rgb:
                colours = self.levels(planes[0][:3] + (equalised.float() - luma))
                return [torch.cat([colours, planes[0][3:]])]
            return [equalised, *(plane.clone() for plane in planes[1:])]

        return [run]

    def clahe(self):
        return []

    def gray(self):
        return self.in_gray(self.levels if self.is_rgb else torch.clone)

    def fill(self, region):
        kept = [on_device(region[::step, ::step] > 0) for step in self.steps]
        black = reference.color_on_planes(self.frame, (0, 0, 0))
        colors = [on_device(levels).to(self.dtype)[:, None, None] for levels in black]
        return [lambda planes: list(map(torch.where, kept, planes, colors))]

    def pixelate(self, boxes):
        def hide(plane, step):
            out = plane.clone()
            for x, y, side, _ in (np.array(boxes) // step).tolist():
                part = out[:3, y : y + side, x : x + side]
                means = self.levels(functional.adaptive_avg_pool2d(part.float(), 6))
                part[...] = functional.interpolate(means[None].float(), side)[0]
            return out

        return [lambda planes: list(map(hide, planes, self.steps))]

    def remap(self, map):
        grids = [
            on_device((2 * each + 1) / np.float32(each.shape[1::-1]) - 1)[None]
            for each in self.plane_maps(map)
        ]
        return [
            lambda planes: [
                self.levels(
                    functional.grid_sample(plane[None].float(), grid, align_corners=False)[0]
                )
                for plane, grid in zip(planes, grids, strict=True)
            ]
        ]

    def classifier_input(self):
        to_rgb = on_device(np.linalg.inv(reference.yuv_from_rgb_matrix("bt601"))).float()

        def run(planes):
            picture = planes[0][:3].float().expand(3, -1, -1)
            if len(planes) == 2:
                chroma = functional.interpolate(
                    planes[1][None] - float(self.neutral), scale_factor=2
                )
                picture = torch.tensordot(to_rgb, torch.cat([picture[:1], chroma[0]]), 1)
            side = int(224 / CROP_FRACTION)
            small = vision.resize(picture, [side], vision.InterpolationMode.BICUBIC, antialias=True)
            return [vision.normalize(vision.center_crop(small, [224]) / self.white, MEAN, STD)]

        return [run]
