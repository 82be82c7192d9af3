"""Prints the seconds that ONNX Runtime takes for a batch: onnx_alone.py MODEL INPUT.npy BATCH...

It has a process of its own, because Python's ONNX Runtime and the elements' would share one
library of providers, which can serve only one of them.
"""

import os
import sys
import time

import numpy as np
import torch  # its CUDA libraries serve ONNX Runtime too

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

RUNS = 20
SETTINGS = {
    "prefer_nhwc": "1",
    "fuse_conv_bias": "1",
    "cudnn_conv_algo_search": "HEURISTIC",
    "enable_cuda_graph": "1",
}


def seconds(model, inputs):
    on_gpu = torch.cuda.is_available()
    provider = ("CUDAExecutionProvider", SETTINGS) if on_gpu else ("CPUExecutionProvider", {})
    session = onnxruntime.InferenceSession(model, providers=[provider])
    assert session.get_providers()[0] == provider[0], "ONNX Runtime cannot use the GPU"
    [input], [output] = session.get_inputs(), session.get_outputs()
    outputs = np.zeros([len(inputs), *output.shape[1:]], inputs.dtype)
    values = [
        onnxruntime.OrtValue.ortvalue_from_numpy(array, "cuda" if on_gpu else "cpu", 0)
        for array in (inputs, outputs)
    ]
    binding = session.io_binding()
    binding.bind_ortvalue_input(input.name, values[0])
    binding.bind_ortvalue_output(output.name, values[1])
    for _ in range(5):  # the graph is recorded in the first few
        session.run_with_iobinding(binding)
    start = time.perf_counter()
    for _ in range(RUNS):
        session.run_with_iobinding(binding)
    binding.synchronize_outputs()
    return (time.perf_counter() - start) / RUNS


if __name__ == "__main__":
    model, picture, *batches = sys.argv[1:]
    print(*(seconds(model, np.load(picture).repeat(int(batch), 0)) for batch in batches))
