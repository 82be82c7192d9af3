"""Real pip runs the build backend, on a project with nothing to compile and an index of fakes."""

import json
import shutil
import sys
import tomllib
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.installed import Elsewhere
from support.machine import ROOT

TOOLS = ["mesonpy", "packaging", "pyproject_metadata", "wheel"]
pytestmark = pytest.mark.skipif(
    not all(map(find_spec, TOOLS)), reason="meson-python or wheel is not installed"
)

# Each torchvision requires one version of torch, as the real ones do.
RELEASES = {"2.10.0": "0.25.0", "2.10.1": "0.25.1", "2.15.0": "0.30.0", "2.16.0": "0.31.0"}
MESON_BUILD = """
project('scratch', version: '1')
python = import('python').find_installation()
folder = get_option('torch_dir')
if folder == ''
  folder = run_command(python, '-c', 'import torch; print(*torch.__path__)', check: true).stdout()
endif
configure_file(
  output: 'built.json',
  output_format: 'json',
  configuration: {
    'against': import('fs').read(folder.strip() / 'version'),
    'torch_dir': get_option('torch_dir'),
  },
  install_dir: python.get_install_dir(),
)
"""


def files_of(name, version, *requirements):
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata += [f"Requires-Dist: {each}" for each in requirements]
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}/__init__.py": "",
        f"{name}/version": version,
        f"{info}/METADATA": "\n".join(metadata),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
    }
    return files | {f"{info}/RECORD": "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])}


def put_package(folder, version, name="torch"):
    for path, text in files_of(name, version).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder / name


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """Its package `tools` lends this environment's meson-python, without its torch."""
    index = tmp_path_factory.mktemp("index")
    (index / "lent").mkdir()
    for name in TOOLS:
        (index / "lent" / name).symlink_to(Path(find_spec(name).origin).parent)
    wheels = {"tools-1": files_of("tools", "1") | {"tools.pth": f"{index}/lent"}}
    for torch, vision in RELEASES.items():
        wheels[f"torch-{torch}"] = files_of("torch", torch)
        wheels[f"torchvision-{vision}"] = files_of("torchvision", vision, f"torch=={torch}")
    wheels["onnxruntime_gpu-1.32"] = files_of("onnxruntime_gpu", "1.32")
    for name, files in wheels.items():
        with zipfile.ZipFile(index / f"{name}-py3-none-any.whl", "w") as wheel:
            for path, text in files.items():
                wheel.writestr(path, text)
    return index


class User:
    """Has an empty virtual environment, and a project with our backend and our range of torch."""

    def __init__(self, folder, index):
        self.index = index
        self.run = Elsewhere(folder, LD_PRELOAD="", PIP_FIND_LINKS=index, PIP_NO_INDEX="1")
        self.run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
        self.python = folder / "venv/bin/python"
        (self.packages,) = folder.glob("venv/lib/*/site-packages")
        ours = tomllib.loads((ROOT / "pyproject.toml").read_text())
        needs = [
            each
            for each in ours["project"]["dependencies"]
            if each.startswith(("torch", "onnxruntime"))
        ]
        project = self.run.folder
        shutil.copytree(ROOT / "packaging", project / "packaging")
        (project / "meson.build").write_text(MESON_BUILD)
        (project / "meson_options.txt").write_text("option('torch_dir', type: 'string')")
        (project / "pyproject.toml").write_text(
            "[build-system]\nrequires = ['tools']\n"
            + "".join(
                f"{key} = {ours['build-system'][key]!r}\n"
                for key in ["build-backend", "backend-path"]
            )
            + f"[project]\nname = 'scratch'\nversion = '1'\ndependencies = {needs}\n"
        )
        self.pip = [sys.executable, "-m", "pip", "--python", self.python]

    def install(self, *options, **env):
        self.run(*self.pip, "install", "--no-cache-dir", *options, ".", **env)
        return json.loads((self.packages / "built.json").read_text())

    def torch_packages(self):
        return {path.stem for path in self.packages.glob("torch*.dist-info")}


@pytest.fixture
def user(tmp_path, index):
    return User(tmp_path, index)


@pytest.mark.parametrize(
    ("version", "options"), [("2.10.0", []), ("2.10.0+cpu", ["--use-feature=venv-isolation"])]
)
def test_the_installed_torch_is_built_against_and_kept(user, version, options):
    if options and user.run.attempt(*user.pip, "list", *options).returncode != 0:
        pytest.skip("this pip has no venv-isolation")
    folder = put_package(user.packages, version)
    put_package(user.packages, "1.30", "onnxruntime")
    assert user.install("--upgrade", *options) == {"against": version, "torch_dir": str(folder)}
    assert user.torch_packages() == {f"torch-{version}", "torchvision-0.25.0"}
    assert not list(user.packages.glob("onnxruntime_gpu*"))


def test_a_clean_environment_gets_the_torch_of_the_build(user):
    """The build's own copy is deleted, so Meson must not be told to search it at run time."""
    assert user.install() == {"against": "2.15.0", "torch_dir": ""}
    assert user.torch_packages() == {"torch-2.15.0", "torchvision-0.30.0"}
    assert list(user.packages.glob("onnxruntime_gpu*"))


def test_without_isolation_a_torch_on_the_users_own_path_counts(user, tmp_path):
    folder = put_package(tmp_path / "modules", "2.10.0+cu128")
    built = user.install("--no-build-isolation", PYTHONPATH=f"{folder.parent}:{user.index}/lent")
    assert built == {"against": "2.10.0+cu128", "torch_dir": str(folder)}
    assert user.torch_packages() == {"torchvision-0.25.0"}


def test_the_users_own_torch_dir_wins(user, tmp_path):
    put_package(user.packages, "2.9.1")
    folder = put_package(tmp_path / "chosen", "2.10.1")
    built = user.install("--no-deps", f"-Csetup-args=-Dtorch_dir={folder}")
    assert built == {"against": "2.10.1", "torch_dir": str(folder)}
    metadata = (user.packages / "scratch-1.dist-info/METADATA").read_text()
    assert "Requires-Dist: torch==2.10.1\n" in metadata


@pytest.mark.parametrize("version", ["2.9.1", "2.16.0"])
def test_a_torch_out_of_range_is_refused_and_kept(user, version):
    put_package(user.packages, version)
    ran = user.run.attempt(*user.pip, "install", ".")
    assert ran.returncode != 0
    assert f"has {version}, which it will not replace" in ran.stderr
    assert user.torch_packages() == {f"torch-{version}"}
