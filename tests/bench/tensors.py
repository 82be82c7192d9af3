"""The PyTorch operations, called from Python, beside torchvision, plain PyTorch or CV-CUDA."""

import re
from functools import partial

import torch
from torch.nn import functional

import cudavision
from bench.cases import PHOTO, photo_frame
from bench.with_torch import CvCuda
from three_ways import Ways, all_ways, seconds_a_call, white_of

# A title, a shape, a type, and how many times as fast ours must be. In floats, and with a hard
# mask, a plain copy would miss those targets.
TENSORS = [
    ("4K, uint8", (1, 3, 2160, 3840), torch.uint8, 5),
    ("256x3x224x224, uint8", (256, 3, 224, 224), torch.uint8, 2),
    ("256x3x224x224, float32", (256, 3, 224, 224), torch.float32, None),
]
RING = 12


def hard_mask(height, width):
    """Where no pixel is hidden in part, PyTorch has one kernel for it."""
    region = torch.ones(height, width, dtype=torch.bool, device="cuda").tril()
    ours = partial(cudavision.mask, region=region)
    return Ways(ours, [lambda batch: torch.where(region, batch, 0)], None)


def measure(pattern):
    photo = torch.from_numpy(PHOTO.copy()).cuda().permute(2, 0, 1)[None].float()
    for title, shape, dtype, target in TENSORS:
        picture = functional.interpolate(photo, shape[2:], mode="bilinear").contiguous()
        picture = picture.byte() if dtype == torch.uint8 else picture / 255
        ring = [picture.repeat(shape[0], 1, 1, 1) for _ in range(RING)]
        cases = all_ways(*shape[2:], torch.device("cuda")) | {"mask, hard": hard_mask(*shape[2:])}
        for name, ways in cases.items():
            if not re.search(pattern, f"{name}/{title}"):
                continue
            ours = ways.ours(ring[0]).float()
            errors = [(way(ring[0]) - ours).abs().mean() for way in ways.pytorch]
            if max(errors) > 2 / 255 * white_of(picture):
                yield f"PyTorch's {name} of {title} differs from ours"
                continue
            yield {
                "operation": name,
                "tensor": title,
                "us": 1e6 * seconds_a_call(ways.ours, ring * 4),
                "torch_us": 1e6 * min(seconds_a_call(way, ring, 3) for way in ways.pytorch),
                "bar": None if name == "mask, hard" else target,
            }


def measure_batch(pattern):
    """Equalisation of a batch of 4K frames, timed in turn with CV-CUDA's and with a copy."""
    frame = photo_frame("GRAY8", 3840, 2160)
    peer = CvCuda(frame)
    photo = peer.interleaved(frame.planes[0])
    for content, batch in {"photo": photo, "noise": torch.randint_like(photo, 256)}.items():
        if not re.search(pattern, f"Equalise/GRAY8/3840x2160/{content}"):
            continue
        planar = batch.view(peer.FRAMES, 1, frame.height, frame.width)
        ways = {
            "us": partial(cudavision.histeq, planar),
            "cvcuda_us": peer.equalizer_of(batch),
            "copy_us": batch.clone,
        }
        if (ways["us"]().view_as(batch).short() - ways["cvcuda_us"]()).abs().max() > 1:
            yield f"CV-CUDA's equalisation of the {content} differs from ours"
            continue
        yield {"content": content} | {
            key: 1e6 * seconds_a_call(lambda way: way(), [way] * 50) / peer.FRAMES
            for key, way in ways.items()
        }
