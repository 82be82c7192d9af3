"""TorchScript, which runs on any device and in either precision."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import torch

from cudavision.card import save_model
from cudavision.errors import failing_as
from cudavision.writers.job import IN_FLOAT, Job, OnePicture, Written

FLOAT = 6  # as a graph numbers its types


def write_torchscript(model: torch.nn.Module, example: torch.Tensor, job: Job) -> Written:
    with failing_as("The model does not convert to TorchScript", job.other_forms):
        module = (
            torch.jit.script(model)
            if job.head == "torchvision"
            else script_or_trace(model, example)
        )
        save_model(module, job.card, job.path)
        # Saving turns a graph into code, so only what is read back is worth a check.
        with job.path.open("rb") as file:
            saved = torch.jit.load(file)
    if job.is_half:
        save_model(copy.deepcopy(saved).half(), job.card, job.path)

    def run(inputs: torch.Tensor) -> Any:
        # Optimising takes longer than the few runs of a check.
        plainly = torch.jit.optimized_execution(False)  # type: ignore[attr-defined]
        with plainly, warnings.catch_warnings(action="ignore"):
            return (OnePicture(saved) if job.head == "torchvision" else saved)(inputs)

    return Written(run, IN_FLOAT)


def script_or_trace(model: torch.nn.Module, example: torch.Tensor) -> torch.jit.ScriptModule:
    module: torch.jit.ScriptModule
    # A script keeps the branches that a trace would lose.
    if getattr(model, "may_be_scriptable", True):
        with suppress(Exception):  # whatever the compiler lacks, a trace may still manage
            module = torch.jit.script(model)
            return module
    module = torch.jit.trace(model, example, check_trace=False, strict=False)
    follow_the_input(module.graph)
    return module


def nodes_of(block: Any) -> Iterator[Any]:
    for node in list(block.nodes()):
        yield node
        for inner in node.blocks():
            yield from nodes_of(inner)


def follow_the_input(graph: Any) -> None:
    """A trace records the CPU and float for each tensor that the model makes as it runs.

    This puts the input's device and type in their place, so that it runs on a GPU and in half.
    """
    torch._C._jit_pass_inline(graph)
    nodes = list(nodes_of(graph))
    _, pixels = graph.inputs()

    def insert(operator: str, arguments: list[Any], before: Any) -> Any:
        with graph.insert_point_guard(before):
            return graph.insert(operator, arguments)

    device = insert("prim::device", [pixels], nodes[0])
    dtype = insert("prim::dtype", [pixels], nodes[0])
    for node in nodes:
        schema = node.schema()
        arguments = torch._C.parse_schema(schema).arguments if schema != "(no schema)" else []
        names = [each.name for each in arguments]
        for index, value in enumerate(list(node.inputs())):
            if value.node().kind() != "prim::Constant":
                continue
            constant = value.toIValue()
            if isinstance(constant, torch.device):
                node.replaceInput(index, device)
            elif not isinstance(value.type(), torch.TensorType):
                if names[index : index + 1] == ["dtype"] and constant == FLOAT:
                    node.replaceInput(index, dtype)
            elif not isinstance(constant, torch.Tensor):
                # A number of Python's, held as a tensor. Loading would move that to the GPU, and
                # each size that is reckoned with it would then wait for the GPU.
                with graph.insert_point_guard(node):
                    number = graph.insertConstant(constant)
                node.replaceInput(index, insert("prim::NumToTensor", [number], node))
            elif constant.dtype == torch.float:
                node.replaceInput(index, insert("aten::type_as", [value, pixels], node))
    torch._C._jit_pass_dce(graph)
