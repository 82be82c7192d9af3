"""Chooses the elements that encode H.264 for a file."""

from contextlib import suppress

from cudavision.doctor import has_usable_gpu
from cudavision.pipeline import Pipeline, PipelineError, Properties
from cudavision.plugins import gstreamer

# GStreamer 1.26 renamed the first to the second. Until then the second was an older encoder, whose
# presets new drivers reject.
NVENC = ["nvcudah264enc", "nvh264enc"]
X264 = "x264enc speed-preset=veryfast pass=qual quantizer=21 bitrate=50000"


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
