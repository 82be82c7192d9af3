"""A gst-launch-1.0 that runs beside the test."""

import os
import re
import shlex
import signal
import subprocess
from pathlib import Path


class Launch:
    def __init__(self, line, folder, env=None):
        self.log = Path(folder, "launch.log")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["gst-launch-1.0", *shlex.split(line)],
                stdout=log,
                stderr=log,
                cwd=folder,
                env={**os.environ, **(env or {})},
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def printed(self):
        return self.log.read_text(errors="replace")

    def interrupt(self):
        """As Ctrl-C does. Returns the exit status."""
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(30)

    def usage(self):
        """Resident bytes, threads and descriptors."""
        own = Path(f"/proc/{self.process.pid}")
        kilobytes = int(re.search(r"VmRSS:\s*(\d+)", (own / "status").read_text())[1])
        return 1024 * kilobytes, *(len(list((own / name).iterdir())) for name in ["task", "fd"])
