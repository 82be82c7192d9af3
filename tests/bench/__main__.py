"""Times every operation beside a copy, NPP, PyTorch and OpenCV.

It writes JSON, tables and a chart. Without a GPU, only the CPU's part runs.
"""

import argparse
import json
import sys
import traceback
from pathlib import Path

from bench import measure, report

parser = argparse.ArgumentParser("./run bench", description=__doc__)
parser.add_argument("--out", type=Path, default=Path("bench-results"), help="a folder")
parser.add_argument(
    "--only", default="", metavar="PATTERN", help="a regular expression for Sobel/NV12/1920x1080"
)
parser.add_argument("--parts", nargs="+", choices=measure.PARTS, default=list(measure.PARTS))
parser.add_argument("--report", type=Path, metavar="JSON", help="report on an earlier run instead")
options = parser.parse_args()

options.out.mkdir(parents=True, exist_ok=True)
if options.report:
    results = report.load(options.report)
else:
    results = {"version": report.VERSION, "machine": measure.machine(), "failures": []}
    for part in options.parts:
        print(f"==> {part}", file=sys.stderr, flush=True)
        results[part] = []
        try:
            for row in measure.PARTS[part](options.only):
                results[part if isinstance(row, dict) else "failures"].append(row)
        except Exception:  # the other parts are still worth having
            results["failures"].append(traceback.format_exc())
        (options.out / "results.json").write_text(json.dumps(results, indent=1))

tables = report.tables(results)
(options.out / "results.md").write_text(tables)
report.draw_chart(results, options.out / "results.png")
print(report.summary(results))
print(f"All figures are in {options.out}.")
sys.exit("\n".join(results["failures"]) or 0)
