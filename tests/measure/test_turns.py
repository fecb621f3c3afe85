import os

import pytest
from support import job_for, recording_for

from armbench.machines.worker import Worker
from armbench.measure.timing.series import Series
from armbench.measure.timing.turns import Turns
from armbench.runtimes.instance import Instance
from armbench.worker.messages import Loop, Turn

pytest_plugins = ["nvidia_fixtures"]

CORES = sorted(os.sched_getaffinity(0))[:2]
two_cores = pytest.mark.skipif(len(CORES) < 2, reason="there is only one core")


@two_cores
def test_a_block_begins_on_the_core_that_it_is_given_and_is_not_kept_there():
    with job_for("logreg", threads=1) as job, job.start() as instance:
        allowed = os.sched_getaffinity(instance.worker._process.pid)
        wanted = CORES * 20
        ended_on = [instance.time(0, 1, turn=Turn(core)).core for core in wanted]
        assert os.sched_getaffinity(instance.worker._process.pid) == allowed
    assert sum(a == b for a, b in zip(wanted, ended_on, strict=True)) > 30  # the kernel may move it on


@two_cores
def test_a_block_never_leaves_its_own_cpus():
    with job_for("logreg", cpus=str(CORES[0])) as job, job.start() as instance:
        assert instance.time(0, 1, turn=Turn(CORES[1])).core == CORES[0]


def test_a_set_starts_one_fresh_worker_for_each_series(monkeypatch):
    started, start = [], Worker.__init__
    with recording_for("logreg") as first, recording_for("lenet") as second:
        everyone = [Series(first), Series(second)]
        monkeypatch.setattr(Worker, "__init__", lambda worker, *how: started.append(start(worker, *how)))
        for _ in range(2):
            Turns(everyone, 0).side_by_side()
    assert len(started) == 4
    assert [len({process.set for process in series.processes}) for series in everyone] == [2, 2]


def test_a_gpu_gets_a_lead_in_for_its_clock_to_rise_and_a_cpu_does_not(gpu, monkeypatch):
    lead_ins, real = {}, Instance.time

    def time(instance, seconds, at_least, phase="test", loop=Loop(), turn=Turn()):  # noqa: B008
        lead_ins[instance._settings.target] = turn.lead_in_s
        return real(instance, 0, 1, phase)

    monkeypatch.setattr(Instance, "time", time)
    with recording_for("logreg", target="cuda") as on_gpu, recording_for("logreg", target="cpu") as on_cpu:
        Turns([Series(on_gpu), Series(on_cpu)], 0).side_by_side()
    assert lead_ins["cuda"] >= 4 * 0.05 > 10 * lead_ins["cpu"]  # Panfrost's governor looks every 50 ms
