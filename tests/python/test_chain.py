"""What a user may give as a chain, and what is said of the rest."""

import re

import pytest

from cudavision.chain import Chain, quoted
from cudavision.errors import CudavisionError
from cudavision.pipeline import Pipeline

pytestmark = pytest.mark.torch


@pytest.mark.parametrize(
    "text",
    [
        "",
        " ! cudagray \\\n ! cudasobel !",
        "video/x-raw,width=64,height=48",
        "tee name=t ! queue ! fakesink t. ! queue ! cudagray",
    ],
)
def test_a_chain_runs_between_a_source_and_a_sink(text):
    with Pipeline(f"videotestsrc num-buffers=1 ! {Chain(text)} ! fakesink") as pipeline:
        assert pipeline.run()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cudagausian", "no element cudagausian. Did you mean cudagaussian?"),
        ("cudagray ! sobel", "no element sobel. Did you mean cudasobel?"),
        ("cudagaussian sgima=2", "cudagaussian has no property sgima. Did you mean sigma?"),
        ("cudamask mode=pixel", "be pixel. It takes fill, blur, pixelate. Did you mean pixelate?"),
        ("cudagaussian sigma=much", "sigma of cudagaussian cannot be much"),
        ("cudadetect threshold=50", "50 is out of range for the property threshold"),
        ("videotestsrc ! cudagray", "cannot begin with videotestsrc"),
        ("cudagray ! fakesink", "cannot end with fakesink"),
        ("cudagray cudasobel", "broken after cudagray"),
        ("cudagray ! fakesink videotestsrc", "broken"),
        ("cudagray ! ! cudasobel", "does not parse"),
        ('cudamask polygons="0,0 1,0 1,1', "a quote is not closed"),
        ("cudagray name=a\\", "backslash"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(CudavisionError, match=re.escape(message)):
        Chain(text)


@pytest.mark.parametrize("value", ["a b ! c=d", 'say "x"', "back\\slash\\"])
def test_a_quoted_value_stays_text(value):
    for written in [quoted(value), f"'{value}'"]:
        (element,) = Chain(f"cudareport location={written}").elements
        assert element.get("location").decode() == value
