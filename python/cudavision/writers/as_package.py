"""An AOTInductor package, which is compiled for one device and one precision."""

import copy
from typing import Any

import torch
from torch import Tensor

from cudavision.card import CARD_FILE_NAME
from cudavision.errors import CudavisionError, failing_as
from cudavision.writers.job import IN_FLOAT, IN_HALF, ON_A_GPU, Flattened, Job, Written, tensors_in

MOST_BATCH = 256


class Served(torch.nn.Module):
    """Takes and gives plain floats, whatever the model's own type and layout."""

    def __init__(self, model: torch.nn.Module, job: Job) -> None:
        super().__init__()
        self.dtype = torch.half if job.is_half else torch.float
        self.layout = torch.channels_last if job.head else torch.preserve_format
        flattened: Any = Flattened(copy.deepcopy(model), job)
        self.model = flattened.to(self.dtype, memory_format=self.layout)

    def forward(self, pixels: Tensor) -> Tensor | tuple[Tensor, ...]:
        result = self.model(pixels.to(self.dtype, memory_format=self.layout))
        tensors = tuple(each.float().contiguous() for each in tensors_in(result))
        return tensors if len(tensors) > 1 else tensors[0]


def write_package(model: torch.nn.Module, example: Tensor, job: Job) -> Written:
    import torch._inductor.codecache  # which the loader uses, and does not import
    from torch._inductor import aoti_compile_and_package, aoti_load_package

    device = job.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        raise CudavisionError(
            "A package for a GPU must be made on that kind of GPU, and PyTorch finds none."
        )
    sides: dict[int, Any] = {0: torch.export.Dim("batch", min=1, max=MOST_BATCH)}
    if job.takes_any_size:
        sides |= dict.fromkeys([2, 3], torch.export.Dim.DYNAMIC)
    settings: dict[str, Any] = {"aot_inductor.metadata": {CARD_FILE_NAME: job.card.to_json()}}
    if job.head:
        settings["freezing"] = True  # which folds the normalisations into the convolutions
    remedy = "That needs a C++ compiler. An output that ends in .pt needs none."
    with failing_as(f"{job.card.source} does not compile as a package", remedy):
        served = Served(model, job).to(device)
        program = torch.export.export(served, (example.to(device),), dynamic_shapes=(sides,))
        aoti_compile_and_package(program, package_path=str(job.path), inductor_configs=settings)
        package = aoti_load_package(str(job.path))
    tolerance = IN_HALF if job.is_half else ON_A_GPU if device == "cuda" else IN_FLOAT
    return Written(lambda inputs: package(inputs.to(device)), tolerance)
