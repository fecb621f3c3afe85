"""In words, what ran around the inferences: frames, a sound, tokens, streams and neighbours."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from armbench.reporting.run_lines import threads
from armbench.reporting.table import Block, Table, Whole
from armbench.results.record import Bottleneck, Capacity, Companion, Pace, Result, Tokens
from armbench.support.units import duration, factor

_RAN_OUT: dict[Bottleneck, str] = {
    "cores": "The cores ran out first.",
    "gpu": "The GPU ran out first.",
    "memory": "Memory ran out first.",
    "heat": "Heat was the limit: the board was throttled.",
    "limit": "armbench tries no more.",
}
ANSWERS = {True: "right", False: "WRONG", None: "unchecked"}


def capacity_first(result: Result, capacity: Capacity) -> Iterator[Block]:
    yield from (Whole(capacity_sentence(result, capacity), "bold"), what_ran_out(capacity), "")


def capacity_sentence(result: Result, capacity: Capacity) -> str:
    config, count = result.config, capacity.streams
    kind = "camera" if result.frames else "stream"
    is_live_sound = result.sound and result.sound.hop_s == capacity.period_s
    pace = "of live sound" if is_live_sound else f"at {1 / capacity.period_s:.3g} frames a second"
    how_many = f"{'at least ' * (capacity.limited_by == 'limit')}{count or 'no'} {kind}{'s' * (count > 1)}"
    where = config.device or config.target if config.is_on_gpu else f"{threads(config.threads)}{' each' * (count > 1)}"
    what = f"{result.model.name} on {config.runtime} in {result.model.type} on {where}"
    return f"{result.system.host or 'This machine'} serves {how_many} {pace}, with {what}."


def what_ran_out(capacity: Capacity) -> str:
    last = capacity.trials[-1]
    if not capacity.streams:
        return f"One stream missed {last.missed:.0%} of its deadlines. {_RAN_OUT[capacity.limited_by]}"
    confirmed = f"Over {last.seconds:.0f} s, {last.missed:.1%} of the frames were late"
    beyond = [trial for trial in reversed(capacity.trials) if trial.streams > capacity.streams]
    if nearest := min(beyond, key=lambda trial: trial.streams, default=None):
        confirmed += f", and with {nearest.streams} streams {nearest.missed:.1%} were"
    return f"{confirmed}. {_RAN_OUT[capacity.limited_by]}"


def fed(result: Result) -> Iterator[tuple[str, str]]:
    """A label, and what it stands for."""
    if frames := result.frames:
        kind = f"{frames.format} picture" if frames.format else "decoded frame"
        several = f"{frames.count} {kind}s, the first" if frames.count > 1 else f"one {kind}"
        yield "frames", f"{several} of {frames.size[0]}x{frames.size[1]}"
    if sound := result.sound:
        overlap = f" and {sound.frame - sound.hop} from before" if sound.frame > sound.hop else ""
        pairs = [f"{output} feeds {name}" for output, name in sound.state.items()]
        state = ", ".join([*pairs, *["the runtime keeps state"] * sound.is_kept_by_runtime]) or "no state"
        yield "sound", f"{sound.rate} Hz, frames of {sound.hop} samples ({duration(sound.hop_s)}){overlap}; {state}"
    if result.tokens:
        yield "tokens", tokens_in_words(result.tokens)
    if result.config.streams:
        yield "streams", f"{result.config.streams} at once, each in its own process"


def tokens_in_words(tokens: Tokens) -> str:
    depth = f" after {tokens.depth:,} others" if tokens.depth else ""
    return f"a prompt of {tokens.prompt:,}, and {tokens.generated:,} generated{depth}"


def weight_types(shares: Mapping[str, float]) -> str:
    """Norms and biases, which are always in floats, are too few to show."""
    return ", ".join(f"{share:.0%} {type}" for type, share in shares.items() if share >= 0.005)


def company_table(company: Sequence[Companion]) -> Table:
    def cells(pace: Pace) -> list[str]:
        missed = "" if pace.missed is None else f"{pace.missed:.1%}"
        return [duration(pace.latency_s.median), duration(pace.p99_s), f"{pace.throughput:,.1f}", missed]

    rows = []
    for one in company:
        ratio = factor(one.together.latency_s.median / one.alone.latency_s.median)
        rows.append([one.name, "alone", *cells(one.alone), "", ANSWERS[one.check.passed] if one.check else ""])
        rows.append(["", "together", *cells(one.together), ratio, ""])
    return Table(("model", "", "median", "p99", "a second", "missed", "ratio", "answer"), rows, words=(0, 1))


def company_sentences(company: Sequence[Companion]) -> Iterator[str]:
    for one in company:
        alone, together = (
            f"{duration(pace.latency_s.median)} (p99 {duration(pace.p99_s)})" for pace in (one.alone, one.together)
        )
        late = f", where it misses {one.together.missed:.1%} of its deadlines" if one.together.missed else ""
        yield f"{one.name} takes {alone} alone, and {together} with the others{late}."
