"""What a workload's results come to, in sentences: the fastest configuration, and what each lower precision traded."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from armbench.support.units import duration, size
from armbench.views.losses import what_was_lost
from armbench.views.ratios import MARGIN, Ratio, Ratios
from armbench.views.summary import Entry
from armbench.views.workloads import Workload

MOST_NAMED = 3
NOTABLE_MEMORY = 0.05


@dataclass
class Twin:
    """An entry that a sentence calls "its f32 version"."""

    entry: Entry


Sentence = list[str | Entry | Twin]  # the page writes each entry's name and marks


@dataclass
class Finding:
    """`standing` says what the `leader` is, and `figure` is its latency or count. `trades` are of lower precisions."""

    standing: str
    leader: Entry | None = None
    figure: str = ""
    speed: list[Sentence] = field(default_factory=list)
    trades: list[Sentence] = field(default_factory=list)
    notes: list[Sentence] = field(default_factory=list)


def finding_of(workload: Workload, ratios: Ratios) -> Finding | None:
    """There is none for a model that was only scored or profiled."""
    if not workload.runs:
        return None
    if not workload.ranked:
        finding = Finding("Nothing to rank")
    else:
        finding = _by_count(workload) if workload.is_counted else _by_time(workload, ratios)
    ranked = {entry.series for entry in workload.ranked}
    others = [entry for entry in workload.runs if entry.series not in ranked]
    if broken := list(filter(_is_lower_and_wrong, others)):
        finding.trades.append(["The answer was wrong with ", *_listed(broken), ", so no gain is claimed."])
    if rest := [entry for entry in others if not _is_lower_and_wrong(entry)]:
        finding.notes.append(["Not ranked: ", *_listed(rest), "."])
    return finding


def _is_lower(entry: Entry) -> bool:
    return entry.row.type not in (None, "f32")


def _is_lower_and_wrong(entry: Entry) -> bool:
    return _is_lower(entry) and entry.row.status == "wrong"


def _by_time(workload: Workload, ratios: Ratios) -> Finding:
    leader, *others = in_order = sorted(workload.ranked, key=ratios.seconds)
    behind = [(entry, ratios.of(entry, leader)) for entry in others]
    is_clear = all(ratio.verdict == "slower" for _, ratio in behind)
    standing = "The only one ranked" if not others else "Fastest" if is_clear else "Ahead, but not clearly fastest"
    finding = Finding(standing, leader, duration(leader.row.test_s), list(_lead(behind)))
    used = [ratio for _, ratio in behind]
    for entry, base in _pairs(workload, in_order):
        speed: Sentence = []
        if base:
            used.append(ratios.of(base, entry))
            speed = _gain(used[-1], entry, base)
        finding.trades.append(_trade(workload, entry, base, speed))
    finding.notes += _basis([ratio for ratio in used if ratio.interval])
    return finding


def _lead(behind: Sequence[tuple[Entry, Ratio]]) -> Iterator[Sentence]:
    slower = [(entry, ratio) for entry, ratio in behind if ratio.verdict == "slower"]
    close = [(entry, ratio) for entry, ratio in behind if ratio.verdict != "slower"]
    if tied := [entry for entry, ratio in close if ratio.interval]:
        yield ["It cannot be told from ", *_listed(tied), "."]
    if disturbed := [entry for entry, ratio in close if ratio.disturbed]:
        why = ": they were timed apart, and the machine was disturbed."
        yield ["No ratio is given against ", *_listed(disturbed), why]
    if vague := [entry for entry, ratio in close if not ratio.interval and not ratio.disturbed]:
        yield ["No ratio is given against ", *_listed(vague), ": too few processes were timed for an interval."]
    if slower:
        entry, ratio = slower[0]
        which = "The runner-up" if entry is behind[0][0] else "The first that is clearly slower"
        yield [f"{which}, ", entry, f", takes {_times(ratio, 'as long')}."]
    if len(slower) > 1 and slower[-1][0] is behind[-1][0]:
        entry, ratio = slower[-1]
        yield [f"The slowest of the {len(behind) + 1}, ", entry, f", takes {_times(ratio, 'as long')}."]


def _gain(ratio: Ratio, entry: Entry, base: Entry) -> Sentence:
    """`ratio` is f32's latency over the entry's."""
    if ratio.verdict == "slower":
        return [f" is {_times(ratio, 'as fast')} as ", base, "."]
    if ratio.verdict == "faster" and ratio.interval:
        inverse = Ratio(1 / ratio.value, (1 / ratio.interval[1], 1 / ratio.interval[0]))
        return [f" is slower: it takes {_times(inverse, 'as long')} as ", base, "."]
    if ratio.verdict == "same":
        return [f" is within {MARGIN:.0%} of the speed of ", base, "."]
    if ratio.interval:
        return [" cannot be told in speed from ", base, "."]
    own, theirs = duration(entry.row.test_s), duration(base.row.test_s)
    return [f" took {own} and ", base, f" took {theirs}, but these timings do not support a ratio."]


def _basis(ratios: Sequence[Ratio]) -> Iterator[Sentence]:
    kinds = {ratio.took_turns for ratio in ratios}
    if kinds == {True}:
        yield ["The ratios, with their 95% intervals, come from taking turns in a sweep, which cancels drift."]
    elif kinds:
        which = "Some ratios" if True in kinds else "The ratios"
        yield [f"{which} are of runs that were timed apart, so their 95% intervals do not cover drift between them."]


def _by_count(workload: Workload) -> Finding:
    leader, *others = in_order = sorted(workload.ranked, key=_count)
    standing = "Fewest instructions" if others else "The only one counted"
    finding = Finding(standing, leader, f"{_count(leader):,}")
    finding.speed = [["The next, ", entry, f", runs {_share(entry, leader)} as many."] for entry in others[:1]]
    for entry, base in _pairs(workload, in_order):
        speed: Sentence = [f" runs {_share(entry, base)} as many instructions as ", base, "."] if base else []
        finding.trades.append(_trade(workload, entry, base, speed))
    finding.notes.append(["These are counts of instructions, not times: fewer need not mean faster."])
    return finding


def _count(entry: Entry) -> int:
    return entry.row.instructions or 0


def _share(entry: Entry, other: Entry) -> str:
    return f"{_count(entry) / _count(other):.2f} times"


def _pairs(workload: Workload, in_order: Sequence[Entry]) -> Iterator[tuple[Entry, Entry | None]]:
    """The best of each lower precision on each runtime, with its f32 twin, or failing that, the best f32 of all."""
    best_f32 = next((entry for entry in in_order if entry.row.type == "f32"), None)
    best: dict[object, Entry] = {}
    for entry in filter(_is_lower, in_order):
        row = entry.row
        best.setdefault((row.type, row.runtime, row.target, "keep-float" in (row.options or "")), entry)
    for entry in best.values():
        yield entry, workload.f32_twin(entry) or best_f32


def _trade(workload: Workload, entry: Entry, base: Entry | None, speed: Sentence) -> Sentence:
    if twin := workload.f32_twin(entry):
        speed = [Twin(twin) if part is twin else part for part in speed]
    sentence: Sentence = [entry, *(speed or [" has no f32 result here to be compared with."])]
    scored = base if base and base.accuracy else workload.scored_f32
    sentence.append(f" {what_was_lost(entry.accuracy, scored.accuracy if scored else None)}")
    own, theirs = entry.row.peak_rss_bytes, base.row.peak_rss_bytes if base else None
    if own and theirs and abs(own / theirs - 1) > NOTABLE_MEMORY and not workload.is_counted:
        sentence.append(f" It needs {size(own)} of memory, against {size(theirs)}.")
    return sentence


def _times(ratio: Ratio, how: str) -> str:
    assert ratio.interval
    low, high = ratio.interval
    return f"{ratio.value:.2f} times ({low:.2f} to {high:.2f}) {how}"


def _listed(entries: Sequence[Entry]) -> Sentence:
    named: Sentence = [*entries]
    if len(entries) > MOST_NAMED:
        named[MOST_NAMED - 1 :] = [f"{len(entries) - MOST_NAMED + 1} more that the table names"]
    joints = [*[", "] * (len(named) - 2), " and "] if len(named) > 1 else []
    return [named[0], *(part for pair in zip(joints, named[1:], strict=True) for part in pair)]
