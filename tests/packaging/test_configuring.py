"""What `meson setup` makes of the machine around it."""

import json
import os
import shlex

from support.installed import Elsewhere
from support.machine import ROOT

VERSION_HEADER = "torch/csrc/api/include/torch/version.h"


def make_libtorch(folder, minor):
    header = folder / "include" / VERSION_HEADER
    header.parent.mkdir(parents=True)
    header.write_text(f"#define TORCH_VERSION_MAJOR 2\n#define TORCH_VERSION_MINOR {minor}\n")
    (folder / "lib").mkdir()
    (folder / "lib/libtorch.so").write_text("INPUT(-lm)\n")  # a script, which the linker takes
    return folder


def test_another_libtorchs_headers_do_not_hide_the_chosen_ones(tmp_path):
    """A conda environment puts its own on the compiler's path, whichever PyTorch pip brings."""
    chosen, other = make_libtorch(tmp_path / "chosen", 99), make_libtorch(tmp_path / "other", 1)
    flags = f"-isystem {other}/include {os.environ.get('CXXFLAGS', '')}"
    elsewhere = Elsewhere(tmp_path, CXXFLAGS=flags, LD_PRELOAD="")
    options = ["-Dtorch=enabled", f"-Dtorch_dir={chosen}", "-Dtests=disabled", "-Dexamples=false"]
    elsewhere("meson", "setup", ".", ROOT, *options)
    entries = json.loads((elsewhere.folder / "compile_commands.json").read_text())
    commands = [shlex.split(entry["command"]) for entry in entries]
    assert any('-DBUILT_AGAINST_TORCH="2.99"' in command for command in commands)

    (elsewhere.folder / "probe.cpp").write_text(
        f"#include <{VERSION_HEADER}>\nTORCH_VERSION_MINOR\n"
    )
    command = next(each for each in commands if "cudavision-torch" in each[-1])
    assert elsewhere(*command[: command.index("-MD")], "-E", "-P", "probe.cpp").split() == ["99"]
