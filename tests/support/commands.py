import os
import shlex
import subprocess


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
