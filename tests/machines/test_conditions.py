import msgspec
import pytest
from boards import CPU, OVER_CURRENT, THERMAL, V8, board_tree, cpuinfo, policy, write

from armbench.machines.conditions import Span, notices, state_at, summarise
from armbench.machines.cpus import choose_cpus
from armbench.results.record import Sensors, System
from armbench.support.errors import UnsupportedError, UsageError
from armbench.worker.system import board, sensors

SPANS = [Span(10, 11, 100, 1), Span(12, 13, 300, 1)]


def at(time, lasting=0.001, **values):
    return {"time": time, "end": time + lasting, **values}


def summary(*readings, spans=SPANS, cpus=(4, 6), own_cpu_s=0, on_gpu=False):
    return summarise(list(readings), spans, list(cpus), own_cpu_s, on_gpu)


def series(key, values):
    """One value before the spans, one inside, and one after."""
    return [at(time, **{key: value}) for time, value in zip([9.9, 10.5, 13.1], values, strict=True)]


def codes(found):
    return [notice.code for notice in notices(found)]


def test_nothing_read_is_unknown_and_no_alarm():
    assert summary() == summary(at(10.5)) == summary(at(1), spans=[]) == Sensors()
    assert codes(Sensors()) == []


def test_temperature_is_from_just_before_timing_to_just_after():
    found = summary(at(1, celsius=90), *series("celsius", [50, 60, 61]), at(20, celsius=95))
    assert (found.start_celsius, found.max_celsius) == (50, 61)


def test_a_run_that_timed_nothing_uses_every_reading():
    found = summary(at(1, swapped_pages=0, watts={"A": 1}), at(9, swapped_pages=900), spans=[])
    assert (found.swapped_pages, found.watts) == (900, None)


def test_clocks_are_of_the_working_cores_while_they_work():
    found = summary(
        at(9, clocks={"4": 408}),
        at(10.5, clocks={"0": 9999, "4": 2400, "6": 408}),
        at(11.5, clocks={"4": 408, "6": 408}),
        at(12.5, clocks={"4": 408, "6": 2200}),
    )
    assert (found.min_clock_hz, found.max_clock_hz, codes(found)) == (2200, 2400, [])


def test_energy_counts_only_readings_wholly_inside_a_span():
    idle = {"A": 0.1, "B": 0.1}
    outside = [at(10.99, lasting=0.03, watts=idle), at(11.5, watts=idle)]
    found = summary(at(10.5, watts={"A": 3, "B": 1}), *outside, at(12.5, watts={"A": 5, "B": 1}))
    assert (found.watts, found.joules_per_inference, found.rails) == (5, 0.025, ["A", "B"])
    assert summary(*outside) == Sensors()


@pytest.mark.parametrize(("step", "watts"), [(0.011, 4), (0.021, None)])
def test_a_slow_reading_may_cover_blocks_that_follow_at_once(step, watts):
    spans = [Span(n * step, n * step + 0.01, 10, 0.01) for n in range(9)]
    assert summary(at(0.005, lasting=0.04, watts={"A": 4}), spans=spans).watts == watts


@pytest.mark.parametrize(
    ("masks", "expected"),
    [
        ([0, 0, 0], []),
        ([0xF0000, 0xF0000, 0xF0000], []),
        ([0x50000, 0, 0], []),
        ([0, 0x2, 0], ["throttled"]),
        ([0, 0x8, 0], ["throttled"]),
        ([0x50000, 0x50005, 0x50000], ["under-voltage", "throttled"]),
        ([0x10000, 0x10000, 0x50000], ["throttled"]),
        ([0x10000, 0, 0x10000], ["under-voltage"]),
    ],
)
def test_pi_bits(masks, expected):
    found = summary(*series("throttle_bits", masks))
    assert codes(found) == expected
    assert None not in (found.throttled, found.under_voltage)


def test_trouble_that_ended_before_timing_is_old_news():
    early = at(1, throttle_bits=0x5, swapped_pages=0)
    later = [at(time, throttle_bits=0x50000, swapped_pages=9000) for time in (9, 14)]
    assert codes(summary(early, *later)) == []


@pytest.mark.parametrize(
    ("key", "values", "throttled"),
    [
        ("capped", [{"4": False}, {"4": True}, {"4": False}], True),
        ("capped", [{"4": False}, {"0": True, "4": False, "gpu": True}, {"4": False}], False),
        ("capped", [{"0": True}] * 3, None),
        ("ceilings", [{"4": 2400}, {"4": 1800}, {"4": 2400}], True),
        ("ceilings", [{"4": 1200}, {"4": 1200}, {"4": 1200}], None),
        ("ceilings", [{"0": 1800}, {"0": 1200}, {"0": 1200}], None),
    ],
)
def test_capping_on_other_boards(key, values, throttled):
    assert summary(*series(key, values)).throttled is throttled


@pytest.mark.parametrize(
    ("key", "values", "throttled"),
    [
        ("capped", [{"4": False, "gpu": held} for held in (False, True, False)], True),
        ("capped", [{"4": False, "gpu": False}] * 3, False),
        ("capped", [{"4": False}] * 3, None),
        ("ceilings", [{"gpu": 1000}, {"gpu": 800}, {"gpu": 1000}], True),
    ],
)
def test_a_run_on_the_gpu_is_clear_only_if_the_gpu_is_known_to_be(key, values, throttled):
    found = summary(*series(key, values), on_gpu=True)
    assert found.throttled is throttled
    assert [notice.message[:21] for notice in notices(found)] == ["The GPU was throttled"] * bool(throttled)


@pytest.mark.parametrize(("events", "causes"), [(379, []), (380, ["over-current"])])
def test_from_an_orins_over_current_count_to_its_warning(tmp_path, events, causes):
    root = board_tree("orin-jp6", tmp_path)
    orin = sensors.Sensors(str(root))
    before = orin.read()
    write(root, {f"{OVER_CURRENT}/oc3_event_cnt": events})
    found = summary(before, orin.read(), spans=[], cpus=range(6), on_gpu=True)
    assert (found.throttled, found.throttled_by) == (bool(causes), causes)
    assert ["nvpmodel" in notice.remedy for notice in notices(found)] == [True] * len(causes)


def test_the_remedy_for_throttling_follows_its_cause():
    (hot,) = notices(Sensors(throttled=True, max_celsius=84.6))
    assert "85 C" in hot.message
    assert "--cooldown" in hot.remedy
    assert "power supply" in notices(Sensors(throttled=True, under_voltage=True))[1].remedy


@pytest.mark.parametrize(("pages", "expected"), [(3, []), (5000, ["swapping"])])
def test_swapping(pages, expected):
    found = summary(*series("swapped_pages", [70000, 70000, 70000 + pages]))
    assert (found.swapped_pages, codes(found)) == (pages, expected)


@pytest.mark.parametrize(
    ("elapsed", "busy", "own", "load", "expected"),
    [(4, 12, 8, 1, ["other-load"]), (4, 8.2, 8, 0.05, []), (4, 7.98, 8, 0, []), (0.02, 0.04, 0.02, None, [])],
)
def test_other_load(elapsed, busy, own, load, expected):
    found = summary(at(10, busy_s=500), at(10 + elapsed, busy_s=500 + busy), own_cpu_s=own)
    assert (found.other_load, codes(found)) == (pytest.approx(load), expected)


def test_state_at_takes_the_nearest_of_each():
    readings = [at(1, celsius=50, clocks={"0": 600}), at(1.75, celsius=52), at(2, celsius=53, clocks={"0": 1800})]
    assert state_at(readings, 1.7, [0]) == (52, 1800)
    assert state_at(readings, 0.5, [1]) == (50, None)
    assert state_at(readings, 60, [0]) == state_at([], 1, [0]) == (None, None)


def test_from_a_pi_5s_files_to_its_warnings(tmp_path):
    root = board_tree("pi5", tmp_path)
    pi = sensors.Sensors(str(root))
    before = pi.read()
    write(root, {f"{THERMAL}/thermal_zone0/temp": 85200, "vcgencmd/get_throttled": "throttled=0x70006"})
    during = pi.read()
    found = summarise([before, during], [Span(before["end"], before["end"] + 100, 1000, 1)], [0, 1], 0)
    assert (found.start_celsius, found.max_celsius, found.min_clock_hz) == (47.4, 85.2, 2_400_000_000)
    assert found.joules_per_inference == pytest.approx(0.20918, abs=1e-5)
    assert (found.rails, codes(found)) == (["PMIC 3V3_SYS", "PMIC VDD_CORE"], ["throttled"])


@pytest.fixture
def choose(tmp_path):
    def on(name, spec, allowed):
        return choose_cpus(spec, msgspec.convert(board.facts(str(board_tree(name, tmp_path))), System), list(allowed))

    return on


@pytest.mark.parametrize(
    ("name", "spec", "allowed", "cpus"),
    [
        ("rk3399", None, range(6), [4, 5]),
        ("rk3399", "big", range(6), [4, 5]),
        ("rk3399", None, [1, 2], [1, 2]),
        ("rk3588", None, range(8), [4, 5, 6, 7]),
        ("rk3588", " BIG ", range(7), [4, 5, 6]),
        ("rk3588", "Little", range(8), [0, 1, 2, 3]),
        ("rk3588", "4-7", range(8), [4, 5, 6, 7]),
        ("rk3588", "3, 0, 2 - 3\r\n", range(8), [0, 2, 3]),
        ("orin-jp6", "big", range(6), [0, 1, 2, 3, 4, 5]),
    ],
)
def test_choose_cpus(choose, name, spec, allowed, cpus):
    assert choose(name, spec, allowed) == cpus


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("big", "those cores are 4-5, and this process may use only 0,2-3"),
        ("2-4", "core 4 is not allowed for this process. Choose from 0,2-3"),
        ("6", "core 6 is offline or does not exist"),
        ("2-99999999999999999999", "core 4 is not allowed"),
        pytest.param("9" * 10000, "'9+' is not a core", id="long"),
        *[(text, f"'{text}' is not a core") for text in ["", "fast", "3-2", "-1", "0-", "1.5", "0 2", "²"]],
    ],
)
def test_refused_cpus(choose, spec, message):
    with pytest.raises(UsageError, match=message):
        choose("rk3399", spec, [0, 2, 3])


def test_one_design_at_two_clocks_is_big_and_little(tmp_path):
    files = cpuinfo(dict.fromkeys(range(8), "0xd03"), V8) | policy(range(4), 100, 1400) | policy(range(4, 8), 100, 2200)
    write(tmp_path, files | {f"{CPU}/cpufreq/policy4/scaling_max_freq": 1000000})  # it is hot just now
    system = msgspec.convert(board.facts(str(tmp_path)), System)
    chosen = [choose_cpus(spec, system, list(range(8))) for spec in (None, "big", "little")]
    assert chosen == [[4, 5, 6, 7], [4, 5, 6, 7], [0, 1, 2, 3]]


def test_two_clock_policies_are_not_two_kinds(choose):
    with pytest.raises(UnsupportedError, match="only one kind of core"):
        choose("orin-jp6", "little", range(6))


@pytest.mark.parametrize("spec", [None, "big", "0-1"])
def test_a_machine_whose_cores_are_unknown(spec):
    assert choose_cpus(spec, System(), [0, 1]) == [0, 1]


def test_a_gpus_clock_is_recorded_while_it_works(tmp_path):
    root = board_tree("rk3588", tmp_path)
    write(root, {"sys/class/devfreq/fb000000.gpu/cur_freq": 800_000_000})
    busy = sensors.Sensors(str(root)).read()["gpu_hz"]
    readings = series("gpu_hz", [300_000_000, busy, 300_000_000])
    assert summary(*readings, on_gpu=True).min_gpu_clock_hz == 800_000_000
    assert summary(*readings).min_gpu_clock_hz is None
