import re
from pathlib import Path

import pytest
from made_up_results import result
from support import ROOT

import armbench
from armbench.views.doubts import HARMLESS, LABELS, MEANINGS, doubts
from armbench.views.rows import MARKS, marks


def warned(*codes, **changes):
    return result(warnings=[{"code": code, "message": f"About {code}.", "remedy": "-"} for code in codes], **changes)


@pytest.mark.parametrize(
    ("code", "label"),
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
def test_a_warning_that_weakens_a_result_is_a_mark(code, label):
    assert doubts(warned(code)) == [(code, label, f"About {code}.")]
    assert marks(warned(code)) == [label]


def test_advice_and_generated_weights_are_no_doubt():
    assert doubts(warned("default-precision", "system-python", model={"weights": "synthetic"})) == []


def test_the_gravest_comes_first_and_none_twice():
    doubted = warned("drift", "throttled", "wrong-answer", status="wrong", sensors={"throttled": True})
    assert [doubt.label for doubt in doubts(doubted)] == ["wrong", "throttled", "drift"]


def test_a_failure_gives_its_cause():
    (doubt,) = doubts(result(status="failed", error="out of memory"))
    assert doubt.message == "The run did not finish: out of memory."


def test_every_listed_code_is_one_that_armbench_gives_and_every_one_that_it_gives_is_listed():
    source = "".join(path.read_text() for path in Path(armbench.__file__).parent.rglob("*.py"))
    given = set(re.findall(r'Notice\(\s*"([a-z-]+)"', source))
    assert {*LABELS, *HARMLESS} <= given
    never_on_a_result = {"no-timing", "not-interleaved", "unlike-counts", "unlike-procedures", "unchecked-export"}
    never_on_a_result |= {"out-of-time", "unchecked-best", "unconfirmed"}
    assert given - {*MEANINGS, *LABELS, *HARMLESS} == never_on_a_result
    assert set(LABELS.values()) <= set(MEANINGS)


def test_the_manual_explains_every_mark():
    section = (ROOT / "docs" / "results.md").read_text(encoding="utf-8").split("\n## Marks")[1].split("\n## ")[0]
    assert re.findall(r"^\| `(.+?)`", section, re.MULTILINE) == list(MARKS)
