"""Chooses the elements that encode frames for a file."""

import re
from contextlib import suppress

from cudavision.chain import quoted
from cudavision.containers import Container
from cudavision.doctor import has_usable_gpu
from cudavision.footage import Footage, Source
from cudavision.messages import say_once
from cudavision.pipeline import Pipeline, PipelineError, Properties
from cudavision.plugins import gstreamer

# GStreamer 1.26 renamed the first to the second. Until then the second was an older encoder, whose
# presets new drivers reject.
NVENC = ["nvcudah264enc", "nvh264enc"]
X264 = "x264enc speed-preset=veryfast pass=qual quantizer=21 bitrate=50000"
# With B-frames at a variable rate, mp4mux would tell players to leave out the last frames.
NO_B_FRAMES = " option-string=bframes=0"
# 4:2:0 needs even sides, and MP4 at least 16 pixels.
EVEN = "width=[16,16384,2],height=[16,16384,2]"
VP9 = "vp9enc deadline=1 cpu-used=5 row-mt=true threads=8 end-usage=cq target-bitrate=50000000"
VP9 += " cq-level=20 min-quantizer=20 max-quantizer=24"


def caps_at_the_end(line: str, properties: Properties) -> str:
    """They are empty if no frame comes."""
    with Pipeline(f"{line} ! fakesink name=end", properties) as pipeline:

        def caps() -> str:
            return pipeline.elements["end"].inputs()[0][1]

        pipeline.run(until=lambda: bool(caps()))
        return caps()


def encoder_for(decoding: str, properties: Properties) -> tuple[str, str]:
    """For the frames that `decoding` gives, and with a remark for the user.

    Only a try tells whether NVENC takes them: its least and greatest sizes depend on the GPU, and
    other programs may hold all its sessions.
    """
    present = [*filter(gstreamer().has_element, NVENC)]
    if present and (caps := caps_at_the_end(decoding, properties)):
        for name in present:
            # With the caps fixed, or the source would scale its frames to suit the encoder.
            line = f"{decoding} ! capsfilter name=fixed ! {name} ! video/x-h264,stream-format=avc"
            with suppress(PipelineError):
                if caps_at_the_end(line, {**properties, "fixed": {"caps": caps}}):
                    return name, "Encoder: NVENC"
    if present:
        return X264, (
            "Encoder: x264, as NVENC refuses these frames. They may be too small or too large. "
            "Each leaves the GPU there."
        )
    if has_usable_gpu():
        return X264, "Encoder: x264. This GPU has no NVENC, so each frame is downloaded for it."
    return X264, "Encoder: x264, as there is no NVENC"


def capsfilter(caps: str) -> str:
    """Bare caps cannot stand beside those at a chain's end."""
    return f"capsfilter caps={quoted(caps)}"


def colorimetry_for(source: Source, footage: Footage) -> str | None:
    """None leaves it as it comes."""
    if re.search("RGB|BGR|GBR", footage.format):
        return "bt709"
    if "GRAY" in footage.format:
        return "1:4:0:0"  # which is full range, and so changes no level
    return footage.colorimetry if source.is_camera else None


def encoding_for(source: Source, footage: Footage, container: Container) -> tuple[str, str]:
    """The fields of caps that are asked of the source, and the elements after the chain."""
    is_deep = "10" in footage.format
    colorimetry = colorimetry_for(source, footage)
    color = f",colorimetry=(string){colorimetry}" if colorimetry else ""
    # Square pixels stay so if an odd side loses one. Asked for another shape, the scaler resizes.
    shape = EVEN + ",pixel-aspect-ratio=1/1" * (footage.pixel_shape == "1/1") + color
    # A camera may come back at another rate. If the encoder told of that, mp4mux would write a
    # longer header over the first fragment (GStreamer 1.28.1).
    rate = f"framerate={footage.rate.numerator}/{footage.rate.denominator}"
    same = f"video/x-raw,{rate},chroma-site=mpeg2,interlace-mode=progressive"
    steady = f" ! capssetter caps={quoted(same)}" * source.is_camera

    def converter(*kinds: str) -> str:
        caps = ";".join(f"video/x-raw{kind},{shape}" for kind in kinds)
        return f"videoconvertscale add-borders=false dither=none ! {capsfilter(caps)}{steady}"

    planar = ",format=I420_10LE" if is_deep else ",format=I420"
    if container.is_webm:
        say_once("Encoder: VP9, which works on the host")
        lag = " lag-in-frames=0" * source.is_camera
        return footage.size_in_caps, f"{converter(planar)} ! {VP9}{lag}"
    if is_deep:
        say_once("Encoder: x264, which keeps the 10 bits, and works on the host")
        encoder = X264
    else:
        wanted = f"{footage.size_in_caps},format=NV12{color}"
        to_nvenc = converter("(memory:CUDAMemory),format=NV12", ",format=NV12")
        trial = f"cudaurisrc ! {capsfilter(f'video/x-raw(ANY),{wanted}')} ! {to_nvenc}"
        encoder, remark = encoder_for(trial, {"cudaurisrc": source.properties})
        say_once(remark)
        if encoder != X264:
            return wanted, f"{to_nvenc} ! {encoder}"
        planar = ",format={NV12,I420}"
    # Frames that wait in the encoder are lost in a crash.
    encoder += " tune=zerolatency key-int-max=60" if source.is_camera else NO_B_FRAMES
    return footage.size_in_caps, f"{converter(planar)} ! {encoder}"
