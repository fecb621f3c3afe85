import re
import runpy
from pathlib import Path

import pytest
from made_up_results import result
from support import ROOT

import armbench
from armbench.results.marks import doubts, marks
from armbench.results.warnings import MARKS, WARNINGS


def warned(*codes, **changes):
    return result(warnings=[{"code": code, "message": f"About {code}.", "remedy": "-"} for code in codes], **changes)


@pytest.mark.parametrize(
    ("code", "mark"),
    [
        ("other-load", "busy"),
        ("drift", "drift"),
        ("wide-interval", "wide-interval"),
        ("weak-check", "weak-check"),
        ("other-precision", "other-precision"),
        ("partial-fallback", "partial-fallback"),
        ("from-a-later-release", "from-a-later-release"),
    ],
)
def test_a_warning_that_weakens_a_result_is_a_mark(code, mark):
    assert doubts(warned(code)) == marks(warned(code)) == [mark]


def test_advice_and_generated_weights_are_no_doubt():
    advised = warned("default-precision", "system-python", model={"weights": "synthetic"})
    assert (doubts(advised), marks(advised)) == ([], ["synthetic"])


def test_the_gravest_comes_first_and_none_twice():
    doubted = warned("drift", "throttled", "wrong-answer", status="wrong", sensors={"throttled": True})
    assert doubts(doubted) == ["wrong", "throttled", "drift"]


def test_the_warnings_that_are_declared_are_just_those_that_are_given():
    source = "".join(path.read_text() for path in Path(armbench.__file__).parent.rglob("*.py"))
    assert set(re.findall(r'\bwarning\(\s*"([\w-]+)"', source)) == set(WARNINGS)
    assert not re.findall(r'Notice\(\s*"', source)
    assert {declared.mark for declared in WARNINGS.values()} <= {*MARKS, None}


def test_the_manuals_page_is_current():
    generator = runpy.run_path(str(ROOT / "tools" / "write_warnings_page.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["page"](), "run tools/write_warnings_page.py"
