"""Tables and a chart from a run's JSON."""

import json

import matplotlib.pyplot as plt
import numpy as np

VERSION = 1
HD, UHD = "1920x1080", "3840x2160"
FORMATS = ["GRAY8", "NV12", "P010_10LE", "RGBA"]
# An operation, its formats, what it is compared with, and the target: the least speed in times
# NPP's, or the most time in times the copy's.
TARGETS = [
    ("Gaussian, 5 taps", ["GRAY8", "RGBA"], "npp", 2),
    ("Gaussian, 13 taps", ["GRAY8"], "npp", 7),
    ("Gaussian, 13 taps", ["RGBA"], "npp", 3),
    ("Gaussian, 13 taps", ["NV12"], "copy", 1.45),
    ("Gaussian, 65 taps", ["GRAY8", "RGBA"], "npp", 5),
    ("Convolution, 3x3", FORMATS, "copy", 2),
    ("Convolution, 5x5", FORMATS, "copy", 2),
    ("Sobel", ["GRAY8", "NV12", "RGBA"], "copy", 2),
    ("Equalise", ["GRAY8"], "npp", 1.2),
    ("CLAHE", ["NV12"], "copy", 2.4),
    ("Grey", ["NV12", "RGBA"], "copy", 1.5),
    ("Mask, fill", ["NV12", "RGBA"], "copy", 1.5),
    ("Mask, pixelate", ["NV12"], "copy", 1.5),
    ("Zoom ball", ["RGBA"], "copy", 2),
    ("Zoom ball", ["NV12"], "copy", 1.8),
    ("Remap, lens", ["RGBA"], "npp", 1.7),
    ("Remap, lens", ["NV12"], "copy", 2.3),
    ("Remap, map", ["NV12"], "copy", 3.5),
    ("Classifier input, batch 32", ["NV12"], "copy", 2),
]
# An operation, format and content at 4K, another, and the most time in times that other's.
TARGETS_AMONG_OURS = [
    (("Equalise", "GRAY8", "flat"), ("Equalise", "GRAY8", "noise"), 1.5),
    (("Gaussian, 65 taps", "P010_10LE", "noise"), ("Gaussian, 65 taps", "NV12", "noise"), 2.5),
    *(
        ((name, format, "noise"), ("Gaussian, 65 taps", format, "noise"), most)
        for name, most in [("Gaussian, 151 taps", 3), ("Convolution, 65x65 Gaussian", 1.25)]
        for format in FORMATS
    ),
]


def load(path):
    results = json.loads(path.read_text())
    if results.get("version") != VERSION:
        raise SystemExit(f"{path} is not a benchmark's results of version {VERSION}.")
    return results


def indexed(results, part):
    return {
        (row["operation"], row["format"], row["size"], row["content"]): row
        for row in results.get(part, [])
    }


def table(title, header, rows):
    def cell(value):
        if isinstance(value, float):
            return (
                f"{value:.2f}"
                if value < 10
                else f"{value:.1f}"
                if value < 1000
                else f"{value:,.0f}"
            )
        return "" if value is None else str(value)

    rows = list(rows)
    lines = [header, ["---"] * len(header), *(map(cell, row) for row in rows)]
    text = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"## {title}\n\n{text}\n" if rows else ""


def verdict(holds):
    return "holds" if holds else "**missed**"


def target_rows(results):
    gpu = indexed(results, "gpu")
    for name, formats, yardstick, target in TARGETS:
        for format in formats:
            row = gpu.get((name, format, HD if "batch" in name else UHD, "noise"))
            if row and yardstick == "npp":
                ratio = row["npp_us"] / row["us"]
                yield (
                    name,
                    format,
                    f"at least {target} times NPP's speed",
                    ratio,
                    verdict(ratio >= target),
                )
            elif row:
                ratio = row["us"] / row["copy_us"]
                yield (
                    name,
                    format,
                    f"at most {target} times the copy",
                    ratio,
                    verdict(ratio <= target),
                )
    for own, other, most in TARGETS_AMONG_OURS:
        rows = [gpu.get((name, format, UHD, content)) for name, format, content in (own, other)]
        if all(rows):
            ratio = rows[0]["us"] / rows[1]["us"]
            target = f"at most {most} times {', '.join(other)}"
            yield f"{own[0]}, {own[2]}", own[1], target, ratio, verdict(ratio <= most)


def gpu_rows(results, size):
    gpu, peers = indexed(results, "gpu"), [indexed(results, part) for part in ["torch", "opencv"]]
    for key, row in sorted(gpu.items(), key=lambda item: operations(results).index(item[0][0])):
        if key[2:] == (size, "noise"):
            photo, flat = ((*key[:3], content) for content in ["photo", "flat"])
            yield (
                *key[:2],
                row["us"],
                *(gpu.get(other, {}).get("us") for other in [photo, flat]),
                row["us"] / row["copy_us"],
                row.get("npp_us"),
                *(peer.get(photo, {}).get("us") for peer in peers),
            )


def convolution_rows(results):
    peers = [indexed(results, part) for part in ["torch", "torch_fft", "cvcuda"]]
    for (name, format, size, content), row in indexed(results, "gpu").items():
        if name.startswith("Convolution") and (size, content) == (UHD, "noise"):
            times = [peer.get((name, format, size, "photo"), {}).get("us") for peer in peers]
            times = [row.get("npp_us"), *times]
            fastest = min(filter(None, times), default=None)
            yield name, format, row["us"], *times, fastest and fastest / row["us"]


def operations(results):
    return list(dict.fromkeys(row["operation"] for row in results.get("gpu", [])))


def cpu_rows(results):
    opencv = indexed(results, "opencv")
    for key, row in indexed(results, "cpu").items():
        if key in opencv:
            yield *key[:2], row["us"], opencv[key]["us"], row["us"] / opencv[key]["us"]


def growth_rows(results):
    """Time and extra memory a pixel at ten times the pixels, over those at the usual size."""
    for part, usual in [("gpu", UHD), ("cpu", HD)]:
        rows = indexed(results, part)
        for (name, format, size, content), large in rows.items():
            if size not in (HD, UHD) and (small := rows.get((name, format, usual, content))):
                scale = large["frame_bytes"] / small["frame_bytes"]
                memory = (
                    small["extra_bytes"] and large["extra_bytes"] / small["extra_bytes"] / scale
                )
                yield name, part.upper(), large["us"] / small["us"] / scale, memory or "none"


def tensor_rows(results):
    for row in results.get("tensors", []):
        ratio = row["torch_us"] / row["us"]
        holds = row["bar"] and f"{row['bar']}: {verdict(ratio >= row['bar'])}"
        yield row["operation"], row["tensor"], row["us"], row["torch_us"], ratio, holds


def batch_rows(results):
    for row in results.get("batch", []):
        ratio = row["cvcuda_us"] / row["us"]
        holds = f"1: {verdict(ratio >= 1)}"
        yield row["content"], row["us"], row["cvcuda_us"], row["copy_us"], ratio, holds


def user_kernel_rows(results):
    for row in results.get("user_kernels", []):
        value, most, least = row["value"], row["most"], row["least"]
        holds = most and f"at most {most}: {verdict(value <= most)}"
        holds = holds or (least and f"at least {least}: {verdict(value >= least)}")
        yield row["name"], value, row["unit"], holds


def summary(results):
    elements = [
        (row["name"], row["value"], row["unit"])
        for part in [
            "elements",
            "tracking",
            "streams",
            "startup",
            "detection",
            "counting",
            "watching",
            "fleet",
            "cameras",
        ]
        for row in results.get(part, [])
    ]
    return (
        ", ".join(f"{key}: {value}" for key, value in results["machine"].items())
        + "\n\n"
        + table("Targets", ["Operation", "Format", "Target", "Measured", ""], target_rows(results))
        + table("Through the elements", ["What", "Measured", "Unit"], elements)
        + table(
            "Convolution at 4K, in µs",
            ["Weights", "Format", "Ours", "NPP", "conv2d", "torch.fft", "CV-CUDA", "Times as fast"],
            convolution_rows(results),
        )
        + table("Users' kernels", ["What", "Measured", "Unit", "Target"], user_kernel_rows(results))
        + table(
            "As PyTorch operations, in µs",
            ["Operation", "Tensor", "Ours", "PyTorch", "Times as fast", "Target"],
            tensor_rows(results),
        )
        + table(
            "Equalising 16 frames of 4K GRAY8, in µs a frame",
            ["Content", "Ours", "CV-CUDA", "A copy", "Times as fast", "Target"],
            batch_rows(results),
        )
        + table(
            "CPU at 1080p, in µs",
            ["Operation", "Format", "Ours", "OpenCV", "Times OpenCV's"],
            cpu_rows(results),
        )
    )


def tables(results):
    header = ["Operation", "Format", "Noise", "Photo", "Flat", "Times the copy"]
    header += ["NPP", "PyTorch", "OpenCV (CPU)"]
    return (
        summary(results)
        + "".join(
            table(f"GPU at {size}, in µs", header, gpu_rows(results, size)) for size in [UHD, HD]
        )
        + table(
            "A pixel's cost at ten times the pixels, in NV12",
            ["Operation", "On", "Times the time", "Times the extra memory"],
            growth_rows(results),
        )
    )


def draw_chart(results, path):
    if rows := list(gpu_rows(results, UHD)):
        title = f"A 4K frame on an {results['machine']['gpu']}"
        series = {"cudavision": 2, "NPP": 6, "PyTorch": 7, "OpenCV (CPU)": 8}
        series = {name: at for name, at in series.items() if any(row[at] for row in rows)}
    else:
        rows, title = list(cpu_rows(results)), "A 1080p frame on the CPU"
        series = {"cudavision": 2, "OpenCV": 3}
    formats = list(dict.fromkeys(row[1] for row in rows))
    names = list(dict.fromkeys(row[0] for row in rows))
    figure, axes = plt.subplots(
        1,
        len(formats) or 1,
        figsize=(12, 6),
        sharex=True,
        sharey=True,
        squeeze=False,
        layout="constrained",
    )
    for format, panel in zip(formats, axes[0], strict=False):
        own = [row for row in rows if row[1] == format]
        places = np.array([names.index(row[0]) for row in own])
        for index, (label, column) in enumerate(series.items()):
            times = [row[column] or np.nan for row in own]
            panel.barh(places + 0.2 * index - 0.3, times, 0.2, log=True, label=label)
        if "NPP" in series:
            panel.axvline(own[0][2] / own[0][5], color="black", linestyle=":", label="A copy")
        panel.set(title=format, xlabel="µs", yticks=range(len(names)), yticklabels=names)
        panel.grid(axis="x", alpha=0.3)
    axes[0, 0].invert_yaxis()
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.suptitle(title)
    figure.savefig(path, dpi=80)
