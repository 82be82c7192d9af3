"""ONNX, with the card in its metadata."""

import io
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from cudavision.card import CARD_FILE_NAME
from cudavision.errors import failing_as
from cudavision.onnx_session import OnnxSession, import_for_onnx
from cudavision.writers.job import (
    IN_FLOAT,
    IN_HALF,
    Flattened,
    Job,
    OnePicture,
    Written,
    tensors_in,
)

# The first with a layer normalisation, which is not safe in half when it is spelt out.
OPSET = 17


def write_onnx(model: torch.nn.Module, example: torch.Tensor, job: Job) -> Written:
    onnx = import_for_onnx("onnx")
    is_torchvision = job.head == "torchvision"
    model = OnePicture(model) if is_torchvision else model
    names = output_names(model(example[:1]), job)
    sides = {} if is_torchvision else {0: "batch"}
    sides |= {2: "height", 3: "width"} if job.takes_any_size else {}
    axes = {"pixels": sides} | {name: {0: "found" if is_torchvision else "batch"} for name in names}
    file = io.BytesIO()
    with failing_as("The model does not convert to ONNX", job.other_forms):
        # The exporter that traces. The newer one takes many times as long, and cannot convert
        # torchvision's detectors. What it warns of is checked afterwards.
        with warnings.catch_warnings(action="ignore"), without_output():
            torch.onnx.export(
                Flattened(model, job),
                (example,),
                file,  # type: ignore[arg-type]
                input_names=["pixels"],
                output_names=names,
                dynamic_axes=axes,
                opset_version=OPSET,
                dynamo=False,
            )
        proto = onnx.load_from_string(file.getvalue())
        proto = in_half(proto) if job.is_half else proto
    proto.metadata_props.add(key=CARD_FILE_NAME, value=job.card.to_json())
    job.path.write_bytes(proto.SerializeToString())
    with failing_as("The model does not load after its conversion to ONNX", job.other_forms):
        session = OnnxSession(job.path)
    return Written(
        lambda inputs: [torch.from_numpy(each) for each in session.run(inputs.numpy())],
        IN_HALF if job.is_half else IN_FLOAT,
    )


@contextmanager
def without_output() -> Iterator[None]:
    """When the exporter fails, its C++ prints the whole graph, which buries the cause."""
    sys.stdout.flush()
    kept = os.dup(1)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def output_names(result: Any, job: Job) -> list[str]:
    if not job.head:
        return ["scores"]
    count = len(tensors_in(result))
    if isinstance(result, Mapping) and len(result) == count:
        return [str(name) for name in result]
    if job.head in ("detr", "rtdetr") and count == 2:
        return ["logits", "pred_boxes"]
    return [f"output{index}" for index in range(count)]


def in_half(proto: Any) -> Any:
    """After the trace, as most CPUs would take minutes to run the model in half."""
    converter = import_for_onnx("onnxruntime.transformers.float16")
    tools = import_for_onnx("onnxruntime.transformers.onnx_model")
    converted = tools.OnnxModel(converter.convert_float_to_float16(proto))
    converted.topological_sort()  # as the casts that it adds come last
    return converted.model
