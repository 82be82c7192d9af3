"""All that a release offered is still there, unchanged. A release's fixture never changes."""

import json

import pytest

from support.interface import PARTS
from support.machine import ROOT

RELEASES = sorted((ROOT / "tests" / "fixtures").glob("interface-*.json"))


@pytest.mark.torch
@pytest.mark.parametrize("part", PARTS)
def test_what_was_released_is_kept(part):
    promised = {fact for release in RELEASES for fact in json.loads(release.read_text())[part]}
    assert promised
    assert sorted(promised - set(PARTS[part]())) == []
