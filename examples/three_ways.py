"""Each filter in cudavision, in torchvision or plain PyTorch, and in OpenCV.

The notebook and the benchmark time these. Maps and masks are made beforehand, for all three.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.transforms.v2 import functional as vision

import cudavision

OnBatch = Callable[[Tensor], Tensor]  # [N,3,H,W]
OnPicture = Callable[[Any], Any]  # [H,W,3] of uint8


@dataclass(frozen=True)
class Ways:
    ours: OnBatch
    pytorch: Sequence[OnBatch]  # where there are several, the fastest counts
    opencv: OnPicture


def white_of(batch: Tensor) -> float:
    return 255 if batch.dtype == torch.uint8 else 1


def like(batch: Tensor, floats: Tensor) -> Tensor:
    return floats.round_().to(torch.uint8) if batch.dtype == torch.uint8 else floats


def separable_blur(taps: Tensor, batch: Tensor) -> Tensor:
    padded = functional.pad(batch.float(), [len(taps) // 2] * 4, "reflect")
    rows = functional.conv2d(padded, taps.expand(3, 1, 1, -1), groups=3)
    return like(batch, functional.conv2d(rows, taps[:, None].expand(3, 1, -1, 1), groups=3))


def torch_sobel(both: Tensor, batch: Tensor) -> Tensor:
    luma = functional.pad(vision.rgb_to_grayscale(batch.float()), [1] * 4, "replicate")
    length = torch.hypot(*functional.conv2d(luma, both).split(1, 1))
    return like(batch, length.clamp_(max=white_of(batch))).expand_as(batch)


def torch_relit(curve: OnBatch, batch: Tensor) -> Tensor:
    """Moves R, G and B by as much as `curve` moves the luma's level."""
    per_level = white_of(batch) / 255
    floats = batch.float()
    levels = vision.rgb_to_grayscale(floats).div_(per_level).round_()
    moved = floats.add(curve(levels).sub_(levels), alpha=per_level)
    return like(batch, moved.clamp_(0, white_of(batch)))


def histograms(levels: Tensor) -> Tensor:
    """Of each row."""
    if len(levels) == 1:  # then this is several times as fast
        return torch.histc(levels, 256, 0, 256)[None]
    counts = levels.new_zeros(len(levels), 256)
    return counts.scatter_add_(1, levels.long(), levels.new_ones(1).expand_as(levels))


def global_curve(levels: Tensor) -> Tensor:
    rows = levels.flatten(1)
    up_to = histograms(rows).cumsum(1)
    above = up_to - up_to.gather(1, rows.amin(1, keepdim=True).long())
    return (above * (255 / above[:, -1:])).round_().gather(1, rows.long()).view_as(levels)


def tiled_curves(levels: Tensor) -> Tensor:
    """8x8 tiles that divide the picture, and a clip limit of 2."""
    count, _, height, width = levels.shape
    tiles = (
        levels.view(count, 8, height // 8, 8, width // 8).transpose(2, 3).reshape(count * 64, -1)
    )
    area = tiles.size(1)
    counts = histograms(tiles).clamp_(max=max(2 * area // 256, 1))
    taken, bins = area - counts.sum(1, keepdim=True), torch.arange(256, device=levels.device)
    step = 256 // (taken % 256).clamp(min=1)
    counts += taken // 256 + ((bins % step == 0) & (bins < step * (taken % 256)))
    curves = (counts.cumsum(1) * (255 / area)).view(count, 1, 8, 8, 256)
    y, x = (torch.arange(size, device=levels.device) * (2 / size) - 1 for size in (height, width))
    places = torch.broadcast_tensors((levels + 0.5) / 128 - 1, x, y[:, None])
    return functional.grid_sample(curves, torch.stack(places, -1), "bilinear", "border", False)[
        :, 0
    ]


def torch_warp(grid: Tensor, batch: Tensor) -> Tensor:
    grids = grid.expand(len(batch), -1, -1, -1)
    return like(batch, functional.grid_sample(batch.float(), grids, align_corners=False))


def opencv_sobel(picture: Any) -> Any:
    luma = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    x, y = (
        cv2.Sobel(luma, cv2.CV_32F, across, 1 - across, borderType=cv2.BORDER_REPLICATE)
        for across in (1, 0)
    )
    return cv2.cvtColor(cv2.convertScaleAbs(cv2.magnitude(x, y)), cv2.COLOR_GRAY2RGB)


def opencv_relit(curve: OnPicture, picture: Any) -> Any:
    luma, *chroma = cv2.split(cv2.cvtColor(picture, cv2.COLOR_RGB2YCrCb))
    return cv2.cvtColor(cv2.merge([curve(luma), *chroma]), cv2.COLOR_YCrCb2RGB)


def all_ways(height: int, width: int, device: torch.device) -> dict[str, Ways]:
    y, x = torch.meshgrid(torch.arange(1.0 * height), torch.arange(1.0 * width), indexing="ij")
    size = torch.tensor([width, height])
    offsets = torch.stack([x, y], -1) - size / 2
    reach = offsets.norm(dim=-1, keepdim=True) / (height / 2)
    ball = size / 2 + offsets / (1 + 1.5 * torch.cos(reach.clamp(max=1) * torch.pi / 2))
    barrel = size / 2 + offsets * (1 - 0.03 * reach**2)
    soft = (4 - 4 * reach[..., 0]).clamp(0, 1)

    def warp(ours: OnBatch, sources: Tensor) -> Ways:
        grid = ((2 * sources + 1) / size - 1).to(device)
        opencv = partial(cv2.remap, map1=sources.numpy(), map2=None, interpolation=cv2.INTER_LINEAR)
        return Ways(ours, [partial(torch_warp, grid)], opencv)

    taps = torch.tensor(cv2.getGaussianKernel(13, 2)[:, 0], dtype=torch.float32, device=device)
    across = torch.tensor([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]], device=device)
    region, weights = (255 * soft).round().byte().to(device), soft.to(device)
    region_in_color = np.dstack([region.cpu().numpy()] * 3)
    return {
        "gray": Ways(
            cudavision.gray,
            [partial(vision.rgb_to_grayscale, num_output_channels=3)],
            lambda picture: cv2.cvtColor(
                cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB
            ),
        ),
        "gaussian": Ways(
            partial(cudavision.gaussian, sigma=2, border="reflect101"),
            [partial(vision.gaussian_blur, kernel_size=13, sigma=2), partial(separable_blur, taps)],
            lambda picture: cv2.GaussianBlur(picture, (13, 13), 2),
        ),
        "sobel": Ways(
            cudavision.sobel,
            [partial(torch_sobel, torch.stack([across, across.T])[:, None])],
            opencv_sobel,
        ),
        "histeq": Ways(
            cudavision.histeq,
            [partial(torch_relit, global_curve)],
            partial(opencv_relit, cv2.equalizeHist),
        ),
        "clahe": Ways(
            cudavision.clahe,
            [partial(torch_relit, tiled_curves)],
            partial(opencv_relit, cv2.createCLAHE(2, (8, 8)).apply),
        ),
        "zoom_ball": warp(cudavision.zoom_ball, ball),
        "remap": warp(partial(cudavision.remap, map=barrel.to(device)), barrel),
        "mask": Ways(
            partial(cudavision.mask, region=region),
            [lambda batch: like(batch, batch * weights)],
            lambda picture: cv2.multiply(picture, region_in_color, scale=1 / 255),
        ),
    }


def seconds_a_call(work: Callable[[Any], object], inputs: Sequence[Any], rounds: int = 5) -> float:
    """By the clock, from the first call until the GPU has done the last. The median of rounds."""
    times = []
    for _ in range(rounds + 1):
        start = time.perf_counter()
        for each in inputs:
            work(each)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:])) / len(inputs)
