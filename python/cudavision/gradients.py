"""The operations' gradients. Most come from the same operation, written in plain PyTorch."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

LUMA_WEIGHTS = (0.299, 0.587, 0.114)

# These take and give [N,C,H,W] of float32.


def luma_of(image: Tensor) -> Tensor:
    if image.size(1) == 1:
        return image
    return (image[:, :3] * image.new_tensor(LUMA_WEIGHTS).view(3, 1, 1)).sum(1, keepdim=True)


def with_colors(image: Tensor, colors: Tensor) -> Tensor:
    """Keeps the alpha."""
    return torch.cat([colors.expand_as(image[:, :3]), image[:, 3:]], 1)


def gray(image: Tensor) -> Tensor:
    return with_colors(image, luma_of(image))


def sobel(image: Tensor, output: str, scale: float) -> Tensor:
    luma = functional.pad(luma_of(image), [1] * 4, "replicate")

    def across(plane: Tensor) -> Tensor:
        steps = plane[..., 2:] - plane[..., :-2]
        return steps[..., :-2, :] + 2 * steps[..., 1:-1, :] + steps[..., 2:, :]

    parts = [across(luma) * (output != "y"), across(luma.mT).mT * (output != "x")]
    # Unlike a square root, a norm has the gradient 0 where the picture is flat.
    length = torch.linalg.vector_norm(torch.stack(parts), dim=0)
    return with_colors(image, (scale * length).clamp(max=1))


def sample(image: Tensor, x: Tensor, y: Tensor, is_linear: bool, padding: str) -> Tensor:
    grid = torch.stack([(2 * x + 1) / image.size(3), (2 * y + 1) / image.size(2)], -1) - 1
    grids = grid.float().expand(image.size(0), -1, -1, -1)
    mode = "bilinear" if is_linear else "nearest"
    return functional.grid_sample(image, grids, mode, padding, align_corners=False)


def zoom_ball(
    image: Tensor, zoom: float, radius: float, center_x: float, center_y: float, interpolation: str
) -> Tensor:
    height, width = image.shape[2:]
    x = torch.arange(width, dtype=torch.float64, device=image.device)[None]
    y = torch.arange(height, dtype=torch.float64, device=image.device)[:, None]
    right, down = x - center_x * width, y - center_y * height
    reach = torch.hypot(right, down) / max(radius, 1e-12) / height
    pull = torch.where(reach < 1, 1 - 1 / (1 + (zoom - 1) * torch.cos(reach * math.pi / 2)), 0)
    x, y = x - right * pull, y - down * pull
    if interpolation == "nearest":
        x, y = x.floor(), y.floor()
    return sample(image, x, y, interpolation == "linear", "border")


def remap(image: Tensor, map: Tensor, interpolation: str) -> Tensor:
    x, y = map.nan_to_num(-2).clamp(-2, 1e5).unbind(-1)
    if interpolation == "nearest":
        x, y = x.round(), y.round()
    opaque_black = (torch.arange(image.size(1), device=image.device) == 3).float().view(-1, 1, 1)
    return sample(image - opaque_black, x, y, interpolation == "linear", "zeros") + opaque_black


def mask(image: Tensor, region: Tensor, cover: str, color: Sequence[float]) -> Tensor:
    inside = (region / 255 if region.dtype == torch.uint8 else region.float()).clamp(0, 1)
    paint = image.new_tensor(color).view(1, 3, 1, 1)
    paint = luma_of(paint) if image.size(1) == 1 else paint
    hidden = inside if cover == "inside" else 1 - inside
    return with_colors(image, image[:, :3] + hidden * (paint - image[:, :3]))


PLAIN_FORMS: dict[str, Callable[..., Tensor]] = {
    form.__name__: form for form in (gray, sobel, zoom_ball, remap, mask)
}


def places_read(size: int, radius: int, border: str, device: torch.device) -> Tensor:
    """The pixels that an axis is made of, once it is extended by `radius` at both ends."""
    last = size - 1
    places = torch.arange(-radius, size + radius, device=device)
    if border == "reflect101" and last > 0:
        places = last - (places.remainder(2 * last) - last).abs()
    return places.clamp(0, last)


def folded(spread: Tensor, radii: tuple[int, int], border: str) -> Tensor:
    """What lands outside the picture goes back to the pixels that the border is made of."""
    for axis, radius in zip((-2, -1), radii, strict=True):
        size = spread.size(axis) - 2 * radius
        inner = spread.new_zeros(spread.narrow(axis, 0, size).shape)
        spread = inner.index_add(axis, places_read(size, radius, border, spread.device), spread)
    return spread


def gaussian_gradient(gradient: Tensor, sigma: float, size: int, border: str) -> Tensor:
    """The kernel is symmetric, so this is a blur too."""
    radius = size // 2 if size else math.ceil(3 * sigma)
    padded = functional.pad(gradient.float(), [radius] * 4)
    spread: Tensor = torch.ops.cudavision.gaussian(padded, sigma, size)
    return folded(spread, (radius, radius), border).to(gradient.dtype)


def convolved_image_gradient(gradient: Tensor, weights: Tensor, border: str) -> Tensor:
    """A convolution too, with the weights turned about their anchor."""
    height, width = weights.shape
    turned = functional.pad(weights, [0, 1 - width % 2, 0, 1 - height % 2]).flip(0, 1)
    padded = functional.pad(gradient.float(), [width // 2] * 2 + [height // 2] * 2)
    spread: Tensor = torch.ops.cudavision.convolve(padded, turned)
    return folded(spread, (height // 2, width // 2), border).to(gradient.dtype)


def weights_gradient(gradient: Tensor, image: Tensor, shape: torch.Size, border: str) -> Tensor:
    """The image correlated with the gradient. An FFT needs no more memory for larger weights."""
    colors = image[..., :3, :, :].double()
    for axis in (-2, -1):
        places = places_read(image.size(axis), shape[axis] // 2, border, image.device)
        colors = colors.index_select(axis, places)
    size = colors.shape[-2:]
    spectra = (
        torch.fft.rfft2(colors) * torch.fft.rfft2(gradient[..., :3, :, :].double(), size).conj()
    )
    sums: Tensor = torch.fft.irfft2(spectra.flatten(0, -3).sum(0), size)
    return sums[: shape[0], : shape[1]]


def convolve_gradients(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
    image, kernel = ctx.saved_tensors
    normalize, _, border = ctx.settings
    weights = torch.atleast_2d(kernel).double()
    total = weights.sum()
    if normalize:
        weights = weights / total
    of_image = of_kernel = None
    if ctx.needs_input_grad[0]:
        of_image = convolved_image_gradient(gradient, weights, border)
    if ctx.needs_input_grad[1] and image.numel() > 0:
        of_weights = weights_gradient(gradient, image, weights.shape, border).to(kernel.device)
        if normalize:
            of_weights = (of_weights - (of_weights * weights).sum()) / total
        of_kernel = of_weights.reshape(kernel.shape).to(kernel.dtype)
    return of_image, of_kernel


def keep(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    tensors = [value for value in inputs if isinstance(value, Tensor)]
    ctx.save_for_backward(*tensors)
    ctx.settings = inputs[len(tensors) :]


def backward_of(name: str) -> Callable[[Any, Tensor], tuple[Tensor | None, ...]]:
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        results: list[Tensor | None] = [None] * len(ctx.needs_input_grad)
        if name == "gaussian":
            return gaussian_gradient(gradient, *ctx.settings), *results[1:]
        if name == "convolve":
            return *convolve_gradients(ctx, gradient), *results[2:]
        if name not in PLAIN_FORMS:
            raise RuntimeError(
                f"cudavision.{name} has no gradient: "
                + ("it prepares a model's input" if "_" in name else "it counts whole levels")
                + ". Apply it before any layer that learns, or to image.detach()."
            )
        wanted = [index for index, is_needed in enumerate(ctx.needs_input_grad) if is_needed]
        saved = ctx.saved_tensors

        def forward(*varied: Tensor) -> Tensor:
            by_place = dict(enumerate(saved)) | dict(zip(wanted, varied, strict=True))
            image, *others = by_place.values()
            batch = image.float() if image.dim() == 4 else image.float()[None]
            return PLAIN_FORMS[name](batch, *others, *ctx.settings).reshape(image.shape)

        pull_back = torch.func.vjp(forward, *(saved[index] for index in wanted))[1]
        for index, result in zip(wanted, pull_back(gradient.float()), strict=True):
            results[index] = result
        return tuple(results)

    return backward
