"""The device of the harness's stand-in for v4l2src."""

import io

from PIL import Image


def plug_in(device, kind, width, height):
    size = f"width={width},height={height},framerate=30/1"
    if kind == "YUY2":
        caps = f"video/x-raw,format=YUY2,colorimetry=bt601,{size}"
        frame = bytes([81, 90, 81, 240]) * (width * height // 2)
    else:
        Image.new("RGB", (width, height), "red").save(file := io.BytesIO(), "JPEG", subsampling=1)
        caps, frame = f"image/jpeg,{size}", file.getvalue()
    device.with_suffix(".new").write_bytes(f"{caps}\n".encode() + frame)
    device.with_suffix(".new").rename(device)
