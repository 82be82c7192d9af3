"""The device of the harness's stand-in for v4l2src."""

import io

from PIL import Image


def plug_in(device, kind, width, height):
    plug_in_with(device, [(kind, width, height, "30/1")])


def plug_in_with(device, modes, jpeg=None):
    """Each mode is MJPEG or YUY2, a width, a height, and the frame rates as in caps."""
    all_caps = []
    for kind, width, height, rates in modes:
        if kind == "YUY2":
            caps = "video/x-raw,format=YUY2,colorimetry=bt601"
            frame = bytes([81, 90, 81, 240]) * (width * height // 2)
        else:
            red = Image.new("RGB", (width, height), "red")
            red.save(file := io.BytesIO(), "JPEG", subsampling=1)
            caps, frame = "image/jpeg", jpeg or file.getvalue()
        all_caps.append(f"{caps},width={width},height={height},framerate={rates}")
        device.with_name(f"{device.name}-{caps[:5]}-{width}").write_bytes(frame)
    device.with_suffix(".new").write_text(";".join(all_caps))
    device.with_suffix(".new").rename(device)
