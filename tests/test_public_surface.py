"""What users may rely on."""

import runpy

from support import ROOT

TOOL = runpy.run_path(str(ROOT / "tools" / "write_public_surface.py"))


def test_the_public_surface_is_as_pinned():
    """After adding to it on purpose, run tools/write_public_surface.py."""
    assert list(TOOL["public_surface"]()) == TOOL["PINNED"].read_text().splitlines()


def test_the_tool_notices_a_loss():
    pinned = ["command run --a --b", "keyword x"]
    assert TOOL["lost"](pinned, ["command run --a --b --c", "keyword x", "keyword y"]) == []
    assert TOOL["lost"](pinned, ["command run --a"]) == ["--b", "x"]
    assert TOOL["is_in_changelog"]("sweep.best.confirmation.sets") and not TOOL["is_in_changelog"]("sweep.best.loss")
