"""The operations in PyTorch and torchvision on the GPU, on planes of channels x rows x columns."""

import numpy as np
import torch
from scipy.fft import next_fast_len
from torch.nn import functional
from torchvision.transforms.v2 import functional as vision

from bench.cases import CROP_FRACTION, MEAN, STD, Peer
from support import reference

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def on_device(array):
    return torch.from_numpy(np.ascontiguousarray(array)).to(DEVICE)


class OnGpu(Peer):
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

    def with_colors_changed(self, change, *arguments):
        """change(colours, that plane's arguments...) gives floats. Alpha is kept."""

        def one(plane, *own):
            colors = self.levels(change(plane[..., :3, :, :], *own))
            return torch.cat([colors, plane[..., 3:, :, :]], -3) if self.is_rgb else colors

        return lambda planes: list(map(one, planes, *arguments))


class Torch(OnGpu):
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

    def convolve(self, weights):
        def correlate(colors, kernel):
            padded = functional.pad(
                colors[None].to(kernel.dtype), [len(kernel) // 2] * 4, "replicate"
            )
            kernels = kernel.expand(len(colors), 1, -1, -1)
            return functional.conv2d(padded, kernels, groups=len(colors))[0]

        kernels = [on_device(each) for each in self.plane_weights(weights)]
        return [
            self.with_colors_changed(correlate, [each.to(dtype) for each in kernels])
            for dtype in (torch.float32, torch.float16)
        ]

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


class InBatches(OnGpu):
    """Each plane is a batch of frames, so that the time of Python's calls hardly counts."""

    FRAMES = 16

    def load(self, planes):
        return [plane.repeat(self.FRAMES, 1, 1, 1) for plane in super().load(planes)]

    def unload(self, planes):
        return super().unload([plane[-1] for plane in planes])

    def seconds(self, work):
        return super().seconds(work) / self.FRAMES


class TorchFft(InBatches):
    def convolve(self, weights):
        def correlator(plane, kernel):
            size = [next_fast_len(side + len(kernel) - 1, True) for side in plane.shape[:2]]
            spectrum = torch.fft.rfft2(on_device(kernel), size).conj().resolve_conj()

            def correlate(colors):
                # Padding up to the transform's size saves rfft2 a copy.
                reach, (height, width) = len(kernel) // 2, plane.shape[:2]
                margins = [reach, size[1] - width - reach, reach, size[0] - height - reach]
                padded = functional.pad(colors.float(), margins, "replicate")
                sums = torch.fft.irfft2(torch.fft.rfft2(padded).mul_(spectrum), size)
                return sums[..., :height, :width]

            return correlate

        correlators = list(map(correlator, self.frame.planes, self.plane_weights(weights)))
        return [self.with_colors_changed(lambda colors, own: own(colors), correlators)]


class CvCuda(InBatches):
    """CV-CUDA's conv2d has no form for two channels, and so none for NV12 or P010."""

    def __init__(self, frame):
        import cvcuda

        super().__init__(frame)
        self.cvcuda = cvcuda

    def images(self, tensors):
        formats = self.cvcuda.Format
        return self.cvcuda.as_images(list(tensors), formats.RGBA8 if self.is_rgb else formats.U8)

    def interleaved(self, plane):
        return on_device(plane).repeat(self.FRAMES, 1, 1, 1)

    def load(self, planes):
        return self.images(self.interleaved(planes[0])) if len(planes) == 1 else None

    def unload(self, planes):
        torch.cuda.synchronize()
        return [planes[0][-1].cpu().numpy()]

    def stream(self):
        return self.cvcuda.as_stream(torch.cuda.current_stream().cuda_stream)

    def equalizer_of(self, batch):
        """A function that equalises this interleaved batch."""
        output = torch.zeros_like(batch)
        target, source = (self.cvcuda.as_tensor(each, "NHWC") for each in (output, batch))
        stream = self.stream()

        def run():
            self.cvcuda.histogrameq_into(target, source, stream=stream)
            return output

        return run

    def convolve(self, weights):
        if len(self.steps) > 1:
            return []
        cvcuda = self.cvcuda
        output = torch.zeros_like(self.interleaved(self.frame.planes[0]))
        targets = self.images(output)
        kernels = cvcuda.as_images(
            list(on_device(np.float32(weights)).repeat(self.FRAMES, 1, 1)), cvcuda.Format.F32
        )
        anchors = on_device(np.full((self.FRAMES, 2), len(weights) // 2, np.int32))
        anchors = cvcuda.as_tensor(anchors, "NC")
        stream = self.stream()

        def run(sources):
            border = cvcuda.Border.REPLICATE
            cvcuda.conv2d_into(targets, sources, kernels, anchors, border, stream=stream)
            return [output]

        return [run]
