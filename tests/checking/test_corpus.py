"""The check's rates on the corpus. With -s, it prints the figures of docs/benchmarks.md."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from corpus import ARITHMETICS, LATE_FAULTS, MODELS, trials_in_a_folder

pytestmark = pytest.mark.slow


def rate(trials, wanted):
    return sum(trial.passed is wanted for trial in trials), len(trials)


def test_planted_faults_are_caught_and_sound_runs_are_passed(tmp_path):
    cases = [(model, arithmetic, tmp_path) for model, member in MODELS.items() for arithmetic in member.arithmetics]
    with ProcessPoolExecutor(min(os.cpu_count(), 4), get_context("spawn")) as pool:
        trials = [trial for some in pool.map(trials_in_a_folder, *zip(*cases, strict=True)) for trial in some]
    faulty, sound = [trial for trial in trials if trial.fault], [trial for trial in trials if not trial.fault]
    print(*(trial for trial in trials if trial.passed is not (not trial.fault)), sep="\n")
    caught = {name: rate([one for one in faulty if one.arithmetic == name], False) for name in ARITHMETICS}
    for name in ARITHMETICS:
        late = [
            one for one in faulty if one.arithmetic == name and (MODELS[one.model].is_late or one.fault in LATE_FAULTS)
        ]
        passed = rate([one for one in sound if one.arithmetic == name], True)
        print(f"{name}: caught {caught[name]}, of the late ones {rate(late, False)}; sound and passed {passed}")
    print("Sound runs of the late models, passed:", rate([one for one in sound if MODELS[one.model].is_late], True))
    assert len(MODELS) >= 12 and len(sound) >= 100
    assert [trial for trial in sound if trial.passed is False] == []
    assert rate(sound, True)[0] >= 0.9 * len(sound)
    assert all(count >= 20 and hits >= 0.99 * count for hits, count in caught.values()), caught
