"""The filters as modules that go in torchvision.transforms.v2.Compose, or in nn.Sequential.

Pictures in a sample are filtered, and labels pass through.
"""

from collections.abc import Sequence
from typing import Any

import PIL.Image
from torch import Tensor
from torch.utils._pytree import tree_map
from torchvision import tv_tensors
from torchvision.transforms import v2

from cudavision import functional
from cudavision.arrays import Array, as_tensor
from cudavision.functional import (
    BALL,
    CONVOLVE,
    GAUSSIAN,
    HISTEQ,
    MASK,
    REMAP,
    SOBEL,
    Border,
    Cover,
    Interpolation,
    Kernel,
    SobelOutput,
)
from cudavision.media import in_8_bits

__all__ = ["Clahe", "Convolve", "Gaussian", "Gray", "Histeq", "Mask", "Remap", "Sobel", "ZoomBall"]


def is_picture_array(item: object) -> bool:
    is_array = hasattr(item, "__dlpack__") or hasattr(item, "__cuda_array_interface__")
    return is_array and getattr(item, "ndim", 3) >= 2


class Filter(v2.Transform):  # type: ignore[misc]  # torchvision has no annotations
    def filter(self, image: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, *sample: Any) -> Any:
        # torchvision would pass another library's array on, unfiltered.
        whole = tree_map(lambda item: as_tensor(item) if is_picture_array(item) else item, sample)
        if len(whole) == 1 and type(whole[0]) is Tensor:
            return self.filter(whole[0])
        return super().forward(*whole)

    def transform(self, item: Any, params: dict[str, Any]) -> Any:
        if isinstance(item, PIL.Image.Image):
            image = v2.functional.pil_to_tensor(in_8_bits(item))
            return v2.functional.to_pil_image(self.filter(image))
        if not isinstance(item, tv_tensors.TVTensor):
            return self.filter(item)
        if not isinstance(item, tv_tensors.Image | tv_tensors.Video):
            return self.transform_annotation(item)
        pictures = item.as_subclass(Tensor).reshape(-1, *item.shape[-3:])
        return tv_tensors.wrap(self.filter(pictures).reshape(item.shape), like=item)

    def transform_annotation(self, annotation: Tensor) -> Tensor:
        return annotation


class Warp(Filter):
    def transform_annotation(self, annotation: Tensor) -> Tensor:
        raise TypeError(
            f"{type(self).__name__} moves pixels, but cannot move {type(annotation).__name__} with "
            "them. Give it pictures only."
        )


class Gray(Filter):
    def filter(self, image: Tensor) -> Tensor:
        return functional.gray(image)


class Gaussian(Filter):
    def __init__(
        self,
        sigma: float = GAUSSIAN.sigma,
        size: int = GAUSSIAN.size,
        border: Border = GAUSSIAN.border,
    ) -> None:
        super().__init__()
        self.sigma, self.size, self.border = sigma, size, border

    def filter(self, image: Tensor) -> Tensor:
        return functional.gaussian(image, self.sigma, self.size, self.border)


class Convolve(Filter):
    """The kernel is read on the host, so .to(device) moves it only if it is a Parameter."""

    def __init__(
        self,
        kernel: Kernel,
        normalize: bool = CONVOLVE.normalize,
        offset: float = CONVOLVE.offset,
        border: Border = CONVOLVE.border,
    ) -> None:
        super().__init__()
        self.kernel = functional.as_weights(kernel)
        self.normalize, self.offset, self.border = normalize, offset, border

    def filter(self, image: Tensor) -> Tensor:
        return functional.convolve(image, self.kernel, self.normalize, self.offset, self.border)


class Sobel(Filter):
    def __init__(self, output: SobelOutput = SOBEL.output, scale: float = SOBEL.scale) -> None:
        super().__init__()
        self.output, self.scale = output, scale

    def filter(self, image: Tensor) -> Tensor:
        return functional.sobel(image, self.output, self.scale)


class Histeq(Filter):
    def filter(self, image: Tensor) -> Tensor:
        return functional.histeq(image)


class Clahe(Filter):
    def __init__(self, clip_limit: float = HISTEQ.clip_limit, tiles: int = HISTEQ.tiles) -> None:
        super().__init__()
        self.clip_limit, self.tiles = clip_limit, tiles

    def filter(self, image: Tensor) -> Tensor:
        return functional.clahe(image, self.clip_limit, self.tiles)


class ZoomBall(Warp):
    def __init__(
        self,
        zoom: float = BALL.zoom,
        radius: float = BALL.radius,
        center_x: float = BALL.center_x,
        center_y: float = BALL.center_y,
        interpolation: Interpolation = BALL.interpolation,
    ) -> None:
        super().__init__()
        self.zoom, self.radius, self.interpolation = zoom, radius, interpolation
        self.center_x, self.center_y = center_x, center_y

    def filter(self, image: Tensor) -> Tensor:
        return functional.zoom_ball(
            image, self.zoom, self.radius, self.center_x, self.center_y, self.interpolation
        )


class Remap(Warp):
    """The map is a buffer, which .to(device) moves."""

    def __init__(self, map: Array, interpolation: Interpolation = REMAP.interpolation) -> None:
        super().__init__()
        self.register_buffer("map", as_tensor(map))
        self.interpolation = interpolation

    def filter(self, image: Tensor) -> Tensor:
        return functional.remap(image, self.map, self.interpolation)


class Mask(Filter):
    """The region is a buffer, which .to(device) moves."""

    def __init__(
        self, region: Array, cover: Cover = MASK.cover, color: Sequence[float] = (0, 0, 0)
    ) -> None:
        super().__init__()
        self.register_buffer("region", as_tensor(region))
        self.cover, self.color = cover, tuple(color)

    def filter(self, image: Tensor) -> Tensor:
        return functional.mask(image, self.region, self.cover, self.color)
