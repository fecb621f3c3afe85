"""What the harness itself adds to a result, or would lose."""

import math
import re

import pytest
from support import job_for

import armbench
from armbench.ranking import statistics
from armbench.runtimes.instance import Instance


def test_peak_memory_does_not_grow_with_the_number_of_runs(plugins):
    with job_for("logreg", runtime="scripted") as job:
        instance = job.start()
        instance.time(0, 10_000)
        before = instance.memory().peak_rss_bytes
        block = instance.time(0, 500_000)
        assert instance.memory().peak_rss_bytes - before < 2e6  # as Python's floats, they would take 16 MB
    assert block.count == 500_000 and 2500 <= len(block.samples) <= 5000


def test_two_processes_that_disagree_give_no_absurd_interval():
    assert statistics.median_interval([1e-4, 1e-3]) is None
    low, high = statistics.median_interval([1.0, 1.02])
    assert (low, high) == pytest.approx([math.sqrt(1.02) * 1.02 ** (side * 31.82 / 2) for side in (-1, 1)])


@pytest.mark.parametrize(
    ("options", "flag", "given"), [({"budget": 30}, "--budget", 30), ({"processes": 2}, "--processes", 2)]
)
def test_the_remedy_for_a_wide_interval_asks_for_more_than_was_given(monkeypatch, options, flag, given):
    monkeypatch.setattr(statistics, "half_width", lambda values: 0.5)
    monkeypatch.setattr("armbench.ranking.stopping.MAX_SETS", 5)
    (remedy,) = (w.remedy for w in armbench.run("logreg", runs=3, **options).warnings if w.code == "wide-interval")
    assert int(re.search(rf"{flag} (\d+)", remedy)[1]) > given


def test_a_crash_late_in_a_sustained_run_keeps_its_timeline(monkeypatch):
    blocks, real = [], Instance.time

    def time(instance, seconds, at_least, phase="test", **manner):
        if len(blocks) == 3:
            instance.worker._process.kill()
        blocks.extend([1] * (phase == "test"))
        return real(instance, 0, at_least, phase, **manner)

    monkeypatch.setattr(Instance, "time", time)
    result = armbench.run("logreg", sustain=60)
    assert (result.status, result.error_code, len(result.timeline)) == ("failed", "crashed", 3)
    assert result.sensors
