"""Wraps meson-python, so that pip builds against the PyTorch that is installed, and keeps it."""

import re
import sys
import tomllib
from importlib.metadata import Distribution, distributions
from pathlib import Path
from subprocess import check_call, check_output
from tempfile import TemporaryDirectory

import mesonpy
from mesonpy import build_sdist, get_requires_for_build_sdist  # noqa: F401
from packaging.requirements import Requirement

Settings = dict[str, str | list[str]] | None
PROJECT = tomllib.loads(Path("pyproject.toml").read_text())["project"]
TORCH = next(each for each in map(Requirement, PROJECT["dependencies"]) if each.name == "torch")
TEMPORARY = "build-env-"  # in the path of all that pip installs only for the build


def setup_args(settings: Settings) -> list[str]:
    args = (settings or {}).get("setup-args", [])
    return [args] if isinstance(args, str) else args


def find_installed(name: str, settings: Settings) -> Distribution | None:
    python = sys.executable
    if TEMPORARY in sys.prefix:  # pip's venv-isolation, where only this names the user's Python
        made_by = re.search("command = (.*) -m venv", Path(sys.prefix, "pyvenv.cfg").read_text())
        python = made_by[1] if made_by else python
    # pip hides the installed packages with environment variables, which -E ignores.
    hidden = check_output([python, "-EPc", r"import sys; print(*sys.path, sep='\n')"], text=True)
    given = [arg.partition("=")[2] for arg in setup_args(settings) if "torch_dir=" in arg]
    path = [str(Path(folder).parent) for folder in given] + sys.path + hidden.splitlines()
    return next(iter(distributions(name=name, path=path)), None)


def find_torch(settings: Settings) -> Distribution | None:
    torch = find_installed("torch", settings)
    if torch and not TORCH.specifier.contains(torch.version, prereleases=True):
        sys.exit(
            f"cudavision needs {TORCH}, but {torch.locate_file('')} has {torch.version}, which "
            "it will not replace. Install a release in that range, or use a new environment."
        )
    return torch


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    # torchvision is not used, but limits the choice to a torch for which there is one.
    missing = [] if find_torch(config_settings) else [str(TORCH), "torchvision"]
    return [*mesonpy.get_requires_for_build_wheel(), *missing]


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    torch, args = find_torch(config_settings), setup_args(config_settings)
    if torch and TEMPORARY not in (folder := str(torch.locate_file("torch"))):
        args = [f"-Dtorch_dir={folder}", *args]  # the user's own comes later, and wins
    name: str = mesonpy.build_wheel(wheel_directory, (config_settings or {}) | {"setup-args": args})
    if torch:  # With less than the exact version, a newer torchvision makes pip replace torch.
        replace_requirement(Path(wheel_directory, name), str(TORCH), f"torch=={torch.version}")
    if find_installed("onnxruntime", config_settings):  # whose files the other would overwrite
        replace_requirement(Path(wheel_directory, name), "onnxruntime-gpu", "onnxruntime")
    return name


def replace_requirement(wheel: Path, old: str, new: str) -> None:
    with TemporaryDirectory() as folder:
        check_call([sys.executable, "-m", "wheel", "unpack", "-d", folder, wheel])
        (file,) = Path(folder).glob("*/*.dist-info/METADATA")
        file.write_bytes(file.read_bytes().replace(old.encode(), new.encode(), 1))
        check_call([sys.executable, "-m", "wheel", "pack", "-d", wheel.parent, file.parents[1]])
