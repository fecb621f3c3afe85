"""What the HTML report says of each model, and what it refuses to say."""

import math

import numpy as np
import pytest
from made_up_results import evaluation, result, store

from armbench.commands.report import summarise_files
from armbench.reporting.contest_finding import Twin, finding_for
from armbench.reporting.contests import contests_of
from armbench.reporting.losses import what_was_lost
from armbench.results.record import Accuracy
from armbench.results.warnings import DISTURBED, MARKS, WARNINGS
from armbench.tasks.intervals import Draws, accuracy_of
from armbench.tasks.registry import metric_named

INT8 = {"type": "int8"}


def contests(*results):
    return contests_of(summarise_files([store(results)], details=True).entries)


def word(part):
    if isinstance(part, str | Twin):
        return part if isinstance(part, str) else "[twin]"
    return f"[{part.row.runtime} {part.row.type} {part.row.threads}]"


def said(*results):
    """The finding of the one contest, as text."""
    (contest,) = contests(*results)
    finding = finding_for(contest)
    sentences = ["".join(map(word, parts)) for parts in (*finding.speed, *finding.trades, *finding.notes)]
    return " ".join([f"{finding.standing}: {finding.figure} {word(finding.leader or '')}.", *sentences])


def on(threads, milliseconds, minute=None, **changes):
    config = {"threads": threads} | changes.pop("config", {})
    return result(median=milliseconds / 1000, minute=minute or threads, config=config, **changes)


def raced(threads, milliseconds, **changes):
    """Over five sets the machine slows down threefold, for every candidate alike."""
    sets = [{"set": f"s{n}", "levelled_s": milliseconds / 1000 * (1 + n / 2)} for n in range(5)]
    wide = {"ci95": (milliseconds / 1000 / 2, milliseconds / 1000 * 2)}
    return on(threads, milliseconds, sweep="one", processes=sets, test_s=wide, **changes)


def warned(code):
    return [{"code": code, "message": "It was so.", "remedy": ""}]


def test_the_fastest_is_named_with_its_lead():
    # The made-up intervals run from 0.97 to 1.04 of the median: 2 * 0.97 / 1.04 is 1.87.
    text = said(on(1, 4), on(2, 2), on(4, 1))
    assert text.startswith("Fastest: 1.00 ms [litert f32 4]. The runner-up, [litert f32 2], takes 2.00 times (1.87 to")
    assert "The last of the 3, [litert f32 1], takes 4.00 times (3.73 to 4.29) as long." in text
    assert "do not cover drift" in text


def test_no_ratio_is_claimed_within_the_noise():
    text = said(on(1, 1.05), on(2, 1))
    assert text.startswith("Ahead, but not clearly fastest") and "cannot be told from [litert f32 1]" in text
    assert "times" not in text


@pytest.mark.parametrize("code", [code for code, (mark, _) in WARNINGS.items() if mark and MARKS[mark][0] is DISTURBED])
def test_no_ratio_is_claimed_of_a_disturbed_run_that_was_timed_apart(code):
    text = said(on(1, 5, warnings=warned(code)), on(2, 1))
    assert "too disturbed to compare it with [litert f32 1]" in text
    assert "times" not in text and not text.startswith("Fastest")


def test_no_ratio_is_claimed_without_an_interval():
    text = said(on(1, 5, test_s={"ci95": None}), on(2, 1))
    assert "Too few processes" in text and "times" not in text


def test_taking_turns_supports_a_ratio_that_the_two_intervals_would_not():
    busy = {"warnings": warned("other-load")}
    text = said(raced(1, 1.5, **busy), raced(2, 1, **busy))
    assert text.startswith("Fastest") and "takes 1.50 times" in text and "taking turns" in text


def test_the_turns_still_count_after_the_sweep_ran_its_leader_alone():
    text = said(raced(1, 1.5), raced(2, 1), on(2, 0.9, minute=9, sweep="one"))
    assert text.startswith("Fastest: 900 µs") and "takes 1.50 times" in text


def test_the_turns_do_not_count_for_a_later_run():
    assert "taking turns" not in said(raced(1, 1.5), raced(2, 1), on(2, 0.2, minute=9))


@pytest.mark.parametrize(
    "unfair",
    [
        {"status": "wrong"},
        {"status": "failed"},
        {"procedure": "once"},
        {"pacing": {"period_s": 0.1, "count": 5, "missed": 0}},
    ],
)
def test_an_unfair_timing_is_named_and_cannot_win(unfair):
    text = said(on(1, 4), on(2, 1, **unfair))
    assert text == "The only one ranked: 4.00 ms [litert f32 1]. Not ranked: [litert f32 2]."


def test_an_emulated_time_is_never_ranked():
    assert said(on(1, 4, system={"emulated": True})).startswith("Nothing to rank")


def test_a_configuration_that_has_since_gone_wrong_cannot_win():
    assert said(on(1, 4), on(2, 1), on(2, 1, minute=9, status="wrong")).startswith("The only one ranked: 4.00 ms")


@pytest.mark.parametrize(
    ("milliseconds", "expected"),
    [
        (2, "is 2.00 times (1.87 to 2.14) as fast as [twin]."),
        (8, "is slower: it takes 2.00 times (1.87 to 2.14) as long as [twin]."),
        (3.9, "cannot be told in speed from [twin]."),
    ],
)
def test_a_lower_precision_is_set_against_its_twin_and_not_the_fastest_f32(milliseconds, expected):
    text = said(on(1, 4), on(4, 1), on(1, milliseconds, minute=7, model=INT8))
    assert f"[litert int8 1] {expected} Its quality was not scored." in text


def test_a_wrong_int8_has_gained_nothing():
    text = said(on(1, 4), on(1, 1, minute=7, model=INT8, status="wrong"))
    assert "The answer was wrong with [litert int8 1]" in text and "times" not in text


def test_an_f32_that_was_not_scored_has_the_score_of_a_checked_one():
    other = {"runtime": "onnxruntime"}
    scores = evaluation(top1=0.99, minute=20, config=other), evaluation(top1=0.95, minute=21, model=INT8)
    runs = on(1, 4), on(1, 5, minute=6, config=other), on(1, 2, minute=7, model=INT8)
    assert "Its top-1 is 95.00% against 99.00%, but the samples are not known to be the same." in said(*runs, *scores)


def test_counts_are_ranked_as_counts():
    def counted(count, minute, **changes):
        counters = {"instructions": count, "source": "emulator"}
        return result(minute=minute, test_s=None, counters=counters, system={"emulated": True}, **changes)

    text = said(counted(4000, 1), counted(1000, 2, model=INT8))
    assert text.startswith("Fewest instructions: 1,000 [litert int8 1].")
    assert "runs 0.25 times as many instructions as [twin]" in text and "not times" in text


def test_other_machines_batches_and_weights_are_never_compared():
    changes = [{}, {"system": {"host": "board-b"}}, {"model": {"batch": 8}}, {"model": {"weights_sha256": "other"}}]
    found = contests(*(result(minute=minute, **change) for minute, change in enumerate(changes)))
    assert len({contest.place for contest in found}) == 4
    assert {"on board-b", "on board-a, batch 8"} < {contest.place for contest in found}


def test_a_run_that_failed_early_stays_with_its_model():
    early = {"status": "failed", "test_s": None, "model": {"sha256": None}, "system": {"host": None, "arch": None}}
    assert "Not ranked: [litert f32 2]" in said(on(1, 4), on(2, 1, **early))


def scored(misses, count=2000):
    hits = (np.arange(count) >= misses).astype(float)
    accuracy = accuracy_of(count, {"top1": Draws(count).sums(hits) / count}, metric_named)
    accuracy.redrawn.samples = "the same"
    return accuracy


def test_a_loss_is_claimed_only_where_the_samples_show_it():
    text = what_was_lost(scored(120), scored(20))
    assert text.startswith("Its top-1 is 94.00% against 99.00% on 2,000 samples: a loss of 5.00 points (")
    low, high = map(float, text.rpartition("(")[2].removesuffix(").").split(" to "))
    assert (high - low) / 2 == pytest.approx(196 * math.sqrt(0.05 * 0.95 / 2000), rel=0.2)  # the binomial's
    assert "no clear loss" in what_was_lost(scored(21), scored(20))
    assert "a gain of 5.00 points" in what_was_lost(scored(20), scored(120))


def test_fidelity_is_already_against_f32():
    fidelity = Accuracy(count=50, metrics={"snr_db": 31.25}, reference="onnxruntime in f32")
    assert what_was_lost(fidelity, None) == "Its SNR is 31.2 dB, measured against onnxruntime in f32 on 50 samples."
