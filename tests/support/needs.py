"""What a machine may lack. Each need skips its test, with the reason, only where it is absent."""

import functools
import shutil

import pytest

import harness
from support.machine import ON_STAND_IN

SOFTWARE_DECODERS = {
    "h264": ["avdec_h264", "openh264dec"],
    "h265": ["avdec_h265", "libde265dec"],
    "vp9": ["vp9dec", "avdec_vp9"],
}

needs_fc_match = pytest.mark.skipif(
    not shutil.which("fc-match"), reason="fontconfig's fc-match is not installed"
)


@functools.cache
def has_element(name):
    try:
        harness.Pipeline(f"{name} identity", False)
    except ValueError:
        return False
    return True


def need_element(*names):
    """Any one of them will do."""
    if not any(map(has_element, names)):
        pytest.skip(f"GStreamer has no {' or '.join(names)}")


def need_decoder(codec, backend="cpu"):
    """A real GPU has NVDEC, but the CPU's back end and the stand-in driver decode in software."""
    if backend == "cpu" or ON_STAND_IN:
        need_element(*SOFTWARE_DECODERS[codec])


def need_hub_model(name):
    """Downloads it, unless it is in the hub's cache already."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    try:
        for file in ["config.json", "model.safetensors"]:
            hf_hub_download(name, file)
    except LocalEntryNotFoundError:
        pytest.skip(f"the model hub cannot be reached for {name} (see CUDAVISION_TEST_MODEL)")
