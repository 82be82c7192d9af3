import os
import re
import shlex
import subprocess
import sys

from support.machine import ROOT


def run(*arguments, env=None, timeout=400, **options):
    return subprocess.run(
        list(map(str, arguments)),
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
        check=False,
        **options,
    )


def cudavision(*arguments, **options):
    return run("cudavision", *arguments, **options)


def gst_launch(line, **options):
    return run("gst-launch-1.0", *shlex.split(line), **options)


def run_pytest(*arguments, env=None):
    # A test that hangs names itself, before the limit here ends them all.
    pytest = [sys.executable, "-m", "pytest", "-o", "faulthandler_timeout=450"]
    return run(*pytest, *arguments, cwd=ROOT, env=env, timeout=880)


def count_passes(*arguments, env=None):
    """Runs tests in a process of their own. None may fail."""
    tested = run_pytest(*arguments, env=env)
    assert tested.returncode == 0, tested.stdout + tested.stderr
    return int(re.findall(r"(\d+) passed", tested.stdout)[-1])
