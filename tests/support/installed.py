"""For tests of an installation, which must not see the checkout or its build."""

import os
import re
import subprocess

from support.commands import run
from support.machine import BUILD, ROOT

OF_THE_CHECKOUT = ("PYTHONPATH", "GST_PLUGIN_PATH", "GST_REGISTRY", "CUDAVISION_")


class Elsewhere:
    """Runs commands in an empty folder."""

    def __init__(self, folder, **env):
        self.folder = folder / "empty"
        self.folder.mkdir()
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(OF_THE_CHECKOUT)
        }
        self.env["PATH"] = self.env["PATH"].replace(f"{ROOT}/python/bin:", "")
        self.env |= {
            "GST_REGISTRY": folder / "registry",
            "CUDAVISION_CACHE": folder / "cache",
            **env,
        }

    def attempt(self, *command, **env):
        return subprocess.run(
            command,
            cwd=self.folder,
            env=self.env | env,
            capture_output=True,
            text=True,
            check=False,
        )

    def __call__(self, *command, **env):
        ran = self.attempt(*command, **env)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout


def libraries_of(file):
    """Where the dynamic linker finds all that it needs."""
    found = run("ldd", file, env={"LD_PRELOAD": ""}).stdout
    assert "not found" not in found
    assert f"{BUILD}/" not in found
    return re.findall(r"=> (\S+)", found)
