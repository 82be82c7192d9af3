"""An ONNX file, run on the CPU by ONNX Runtime's Python package."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from cudavision.errors import CudavisionError

ONLY_FATAL = 4  # of its log, as it raises what matters


def import_for_onnx(name: str) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or its wheels report to their makers
    try:
        return import_module(name)
    except ImportError as error:
        raise CudavisionError(
            f"ONNX needs a package that does not load ({error}). Install it with "
            f"`pip install {name.partition('.')[0]}`."
        ) from error


class OnnxSession:
    def __init__(self, path: Path) -> None:
        runtime = import_for_onnx("onnxruntime")
        options = runtime.SessionOptions()
        options.log_severity_level = ONLY_FATAL
        # It runs a few inputs at most, for which optimising costs more than it saves.
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = runtime.InferenceSession(
            os.fsdecode(path), options, ["CPUExecutionProvider"]
        )
        self.metadata: dict[str, str] = self.session.get_modelmeta().custom_metadata_map
        self.output_names: list[str] = [each.name for each in self.session.get_outputs()]
        # A side that can vary is a name, or None.
        self.output_shapes: list[list[Any]] = [each.shape for each in self.session.get_outputs()]

    def run(self, inputs: NDArray[Any]) -> list[NDArray[Any]]:
        first = self.session.get_inputs()[0]
        dtype = "float16" if first.type == "tensor(float16)" else "float32"
        try:
            outputs: list[NDArray[Any]] = self.session.run(None, {first.name: inputs.astype(dtype)})
        except Exception as error:  # its errors have no common base, and torch's are of this kind
            raise RuntimeError(" ".join(str(error).split())) from error
        return outputs
