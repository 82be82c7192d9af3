"""Most GPUs are 32 to 64 times slower in double than in float, so the kernels do without it."""

import json
import re
import shutil
from collections import defaultdict

import pytest

from support.commands import run
from support.machine import BUILD

LIBRARY = BUILD / "kernels" / "libcudavision-kernels.so"
# The only kernels that may compute in double, and why that is not for each pixel of 8 or 10 bits.
EXCEPTIONS = {
    r"gather_kernel<.*GatherShape<unsigned short, 1, 1>, \S*Map<double": "frames of 16 bits",
    r"Warped<\S*BallMap<double>": "floating-point tensors",
    r"convert_kernel<double>": "a model's outputs in float64",
    r"\bmeasure_kernel<": "once for each cell of a mask",
    r"\bpreprocess_kernel<": "where a thread's windows lie, and not their weights or pixels",
}
FUNCTION = re.compile(r"\.(entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)")
CALL = re.compile(r"\bcall[.\w]*\s+(?:\([^)]*\),\s*)?([\w$]+)")
ARITHMETIC = re.compile(r"^\s*(?:@\S+\s+)?(?!(?:ld|st|mov|selp)\.)[a-z][a-z0-9.]*\.f64", re.M)


def kernels_and_their_doubles(ptx):
    """Whether each kernel has double arithmetic, in itself or in any function that it calls."""
    parts = FUNCTION.split(ptx)
    functions = list(zip(parts[1::3], parts[2::3], parts[3::3], strict=True))
    callers = defaultdict(set)
    for _, name, body in functions:
        for callee in CALL.findall(body):
            callers[callee].add(name)
    found = set()
    newly = {name for _, name, body in functions if ".f64" in body and ARITHMETIC.search(body)}
    while newly:
        found |= newly
        newly = {caller for name in newly for caller in callers[name]} - found
    return {name: name in found for kind, name, _ in functions if kind == "entry"}


def test_no_kernel_for_8_or_10_bits_computes_in_double():
    options = json.loads((BUILD / "meson-info" / "intro-buildoptions.json").read_text())
    if not next(option["value"] for option in options if option["name"] == "gpu_archs"):
        pytest.skip("this build has no GPU kernels")
    for tool in "cuobjdump", "c++filt":
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    kernels = kernels_and_their_doubles(run("cuobjdump", "-ptx", LIBRARY).stdout)
    mangled = "\n".join(name for name, has_double in kernels.items() if has_double)
    with_double = run("c++filt", input=mangled).stdout.splitlines()

    assert len(kernels) > 100
    assert any("convert_kernel<double>" in name for name in with_double), "the search is blind"
    assert [name for name in with_double if not re.search("|".join(EXCEPTIONS), name)] == []
