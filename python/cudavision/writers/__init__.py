"""Writes a module and its card as TorchScript, as an AOTInductor package or as ONNX."""

import torch

from cudavision.writers.as_onnx import write_onnx
from cudavision.writers.as_package import write_package
from cudavision.writers.as_torchscript import write_torchscript
from cudavision.writers.job import ONNX_SUFFIX, PACKAGE_SUFFIX, Job, Written

__all__ = ["Job", "Written", "write"]


def write(model: torch.nn.Module, example: torch.Tensor, job: Job) -> Written:
    writers = {ONNX_SUFFIX: write_onnx, PACKAGE_SUFFIX: write_package}
    return writers.get(job.path.suffix, write_torchscript)(model, example, job)
