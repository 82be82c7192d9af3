"""The operations in OpenCV on the CPU. Outputs are reused where it allows that."""

import time

import cv2
import numpy as np

from bench.cases import MEAN, STD, Peer


class OpenCv(Peer):
    def __init__(self, frame):
        super().__init__(frame)
        self.outputs = self.load(frame.planes)

    @staticmethod
    def load(planes):
        return [plane.squeeze().copy() for plane in planes]

    @staticmethod
    def unload(planes):
        return planes

    @staticmethod
    def seconds(work):
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    def each_plane(self, function, *arguments):
        """function(plane, output, that plane's arguments...)"""
        return lambda planes: list(map(function, planes, self.outputs, *arguments))

    def in_gray(self, function):
        def run(planes):
            if self.is_rgb:
                levels = function(cv2.cvtColor(planes[0], cv2.COLOR_RGBA2GRAY))
                return [cv2.cvtColor(levels, cv2.COLOR_GRAY2RGBA, self.outputs[0])]
            for chroma in self.outputs[1:]:
                chroma.fill(self.neutral)
            return [function(planes[0]), *self.outputs[1:]]

        return [run]

    def on_luma(self, function):
        def run(planes):
            if self.is_rgb:
                yuv = cv2.cvtColor(planes[0], cv2.COLOR_RGB2YCrCb)
                cv2.insertChannel(function(cv2.extractChannel(yuv, 0), None), yuv, 0)
                return [cv2.cvtColor(yuv, cv2.COLOR_YCrCb2RGB, self.outputs[0], 4)]
            chroma = [cv2.copyTo(plane, None, self.outputs[1]) for plane in planes[1:]]
            return [function(planes[0], self.outputs[0]), *chroma]

        return [run] if self.white == 255 else []

    def gaussian(self, sigma, size):
        def blur(plane, out, step):
            taps = (size // step | 1,) * 2
            return cv2.GaussianBlur(plane, taps, sigma / step, out, 0, cv2.BORDER_REPLICATE)

        return [self.each_plane(blur, self.steps)]

    def convolve(self, weights):
        def correlate(plane, out, kernel):
            return cv2.filter2D(plane, -1, kernel, out, borderType=cv2.BORDER_REPLICATE)

        return [self.each_plane(correlate, self.plane_weights(weights))]

    def sobel(self):
        x, y = (np.empty(self.outputs[0].shape[:2], np.float32) for _ in range(2))

        def edges(luma):
            cv2.Sobel(luma, cv2.CV_32F, 1, 0, x, borderType=cv2.BORDER_REPLICATE)
            cv2.Sobel(luma, cv2.CV_32F, 0, 1, y, borderType=cv2.BORDER_REPLICATE)
            cv2.magnitude(x, y, x)
            if self.white == 255:
                return cv2.convertScaleAbs(x)
            return cv2.min(x, self.white, x).astype(np.uint16)

        return self.in_gray(edges)

    def histeq(self):
        return self.on_luma(cv2.equalizeHist)

    def clahe(self):
        return self.on_luma(cv2.createCLAHE(2, (8, 8)).apply)

    def gray(self):
        return self.in_gray(
            lambda luma: luma if self.is_rgb else cv2.copyTo(luma, None, self.outputs[0])
        )

    def fill(self, region):
        kept = [np.where(region > 0, self.white, 0).astype(self.outputs[0].dtype)]
        if self.is_rgb:
            kept = [cv2.cvtColor(kept[0], cv2.COLOR_GRAY2RGBA)]
        chroma_region = region[::2, ::2].copy()

        def run(planes):
            outputs = [cv2.bitwise_and(planes[0], kept[0], self.outputs[0])]
            for plane, out in zip(planes[1:], self.outputs[1:], strict=True):
                out.fill(self.neutral)
                outputs.append(cv2.copyTo(plane, chroma_region, out))
            return outputs

        return [run]

    def pixelate(self, boxes):
        def hide(plane, out, step):
            cv2.copyTo(plane, None, out)
            for x, y, side, _ in np.array(boxes) // step:
                part = out[y : y + side, x : x + side]
                means = cv2.resize(part, (6, 6), interpolation=cv2.INTER_AREA)
                part[...] = cv2.resize(means, (side, side), interpolation=cv2.INTER_NEAREST)
            return out

        return [self.each_plane(hide, self.steps)]

    def remap(self, map):
        floats = [(each, None) for each in self.plane_maps(map)]
        fixed_point = [cv2.convertMaps(*each, cv2.CV_16SC2) for each in floats]
        return [
            self.each_plane(
                lambda plane, out, two: cv2.remap(plane, *two, cv2.INTER_LINEAR, out), maps
            )
            for maps in (floats, fixed_point)
        ]

    def classifier_input(self):
        def run(planes):
            small = [
                cv2.resize(
                    plane[tuple(slice(s.start // step, s.stop // step) for s in self.crop())],
                    (224, 224),
                    interpolation=cv2.INTER_AREA,
                )
                for plane, step in zip(planes, self.steps, strict=True)
            ]
            picture = np.dstack(small).astype(np.float32) / self.white
            if len(planes) == 2:
                picture = cv2.cvtColor(picture[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
            return [((picture[..., :3] - np.float32(MEAN)) / np.float32(STD)).transpose(2, 0, 1)]

        return [run]
