import errno
import json
import os
import sys
import threading
import time

import psutil
import pytest
from boards import BOARDS, CPU, NANO_POWER, OVER_CURRENT, PI_THROTTLED, THERMAL, board_tree, coolers, write, zones

from armbench.worker.system import sensors
from armbench.worker.system.sensors import Sampler, Sensors

CPU_TEMP = f"{THERMAL}/thermal_zone0/temp"


def read(root):
    return Sensors(str(root)).read()


def calls(root):
    """The vcgencmd calls since the last look."""
    log = root / "vcgencmd/calls"
    lines = log.read_text().splitlines()
    log.write_text("")
    return lines


@pytest.mark.parametrize(
    ("name", "celsius", "watts"),
    [
        ("pi4", 47.4, None),
        ("pi5", 47.4, {"PMIC 3V3_SYS": 0.42242, "PMIC VDD_CORE": 1.66938}),
        ("nano", 33.5, {"POM_5V_IN": 0.933}),
        ("orin-jp5", 51.25, {"VDD_IN": 6.0}),
        ("orin-jp6", 51.25, {"VDD_IN": 6.0}),
        ("orin-agx", 51.25, {"VDD_GPU_SOC": 5.14, "VDD_CPU_CV": 3.26, "VIN_SYS_5V0": 5.5}),
        ("rk3588", 48.0, None),
        ("rk3399", 52.777, None),
    ],
)
def test_temperature_and_power(tmp_path, name, celsius, watts):
    reading = read(board_tree(name, tmp_path / "a [b] 'c'"))
    assert reading["celsius"] == celsius
    assert reading.get("watts") == pytest.approx(watts, abs=1e-5)


@pytest.mark.parametrize("name", BOARDS)
def test_a_reading_is_json_and_changes_no_file(tmp_path, name):
    def files():
        return {path: path.read_bytes() for path in root.rglob("*") if path.is_file() and path.name != "calls"}

    root = board_tree(name, tmp_path)
    before, start = files(), time.monotonic()
    reading = read(root)
    assert json.loads(json.dumps(reading)) == reading
    assert start <= reading["time"] <= reading["end"] <= time.monotonic()
    assert (reading["busy_s"], reading["swapped_pages"]) == (13.4, 42)
    assert not any(reading.get("capped", {}).values())  # Neither a spinning fan nor an alert caps a clock.
    assert files() == before


def test_clocks_are_by_core(tmp_path):
    root = board_tree("rk3588", tmp_path)
    write(root, {f"{CPU}/cpufreq/policy6/scaling_cur_freq": 408000})
    reading = read(root)
    assert [reading["clocks"][cpu] for cpu in "3567"] == [1_800_000_000, 2_304_000_000, 408_000_000, 408_000_000]
    assert (reading["ceilings"]["7"], reading["ceilings"]["gpu"]) == (2_352_000_000, 1_000_000_000)


def at_work(number):
    return {f"{THERMAL}/cooling_device{number}/cur_state": 2}


@pytest.mark.parametrize(
    ("name", "files", "units"),
    [
        ("rk3588", at_work(0), "0 1 2 3"),
        ("rk3588", at_work(2), "6 7"),
        ("rk3588", at_work(3), "gpu"),
        ("rk3588", coolers({"devfreq-fdab0000.npu": 1, "devfreq-dmc": 1}), ""),
        ("orin-jp5", at_work(2), "gpu"),
        ("orin-jp6", at_work(1) | at_work(2), "4 5 gpu"),
        ("nano", at_work(0), "0 1 2 3"),
        ("nano", at_work(1), "gpu"),
        ("rk3399", at_work(1) | {f"{CPU}/cpufreq/policy4/scaling_max_freq": 1200000}, "4 5"),
        ("rk3399", at_work(1), "0 1 2 3 4 5"),
        ("rk3399", at_work(2) | {"sys/class/devfreq/ff9a0000.gpu/max_freq": 600000000}, "gpu"),
        ("rk3399", at_work(3) | {"sys/class/devfreq/dmc/max_freq": 328000000}, ""),
    ],
)
def test_a_cooling_device_caps_only_its_own_clock(tmp_path, name, files, units):
    root = board_tree(name, tmp_path)
    write(root, files)
    assert [unit for unit, capped in read(root)["capped"].items() if capped] == units.split()


def test_only_over_current_alarms_that_throttle_are_counted(tmp_path):
    root = board_tree("orin-jp6", tmp_path)
    board = Sensors(str(root))
    assert board.read()["over_current_events"] == 379
    write(root, {f"{OVER_CURRENT}/oc3_event_cnt": None})
    assert "over_current_events" not in board.read()


def test_a_pi_reports_the_firmwares_clock_and_never_the_request(tmp_path):
    root = board_tree("pi4", tmp_path)
    write(root, {"vcgencmd/measure_clock arm": "frequency(48)=1200126000"})
    board = Sensors(str(root))
    assert board.read()["clocks"] == dict.fromkeys("0123", 1_200_126_000)
    assert "clocks" not in board.read(spawn=False)


@pytest.mark.parametrize(
    ("name", "spawned"),
    [("pi4", ["measure_clock arm", "get_throttled"]), ("pi5", ["measure_clock arm", "get_throttled", "pmic_read_adc"])],
)
def test_vcgencmd_is_asked_only_for_what_it_alone_knows(tmp_path, name, spawned):
    root = board_tree(name, tmp_path)
    board = Sensors(str(root))
    calls(root)
    assert board.read()["throttle_bits"] == 0x50000
    board.read(spawn=False)
    assert calls(root) == spawned


def test_a_pis_stale_file_serves_only_without_vcgencmd(tmp_path):
    root = board_tree("pi4", tmp_path)
    write(root, {"vcgencmd/get_throttled": "throttled=0x60006"})
    assert read(root)["throttle_bits"] == 0x60006
    (root / "usr/bin/vcgencmd").unlink()
    assert read(root)["throttle_bits"] == 0x50000


def test_a_pi_user_outside_the_video_group(tmp_path):
    root = board_tree("pi4", tmp_path)
    write(root, {"usr/bin/vcgencmd": "#!/bin/sh\necho 'VCHI initialization failed'; exit 255", PI_THROTTLED: None})
    write(root, {"sys/class/hwmon/hwmon1/in0_lcrit_alarm": 1})
    reading = read(root)
    assert (reading["under_voltage"], reading["clocks"]["0"]) == (True, 1_800_000_000)
    assert "throttle_bits" not in reading


def test_a_soc_zone_stands_in_for_the_cpu(tmp_path):
    write(tmp_path, zones({"gpu-thermal": 70000, "soc-thermal": 50000}))
    assert read(tmp_path)["celsius"] == 50


@pytest.mark.parametrize("content", [None, "", "N/A", -256000])
def test_a_zone_that_fails_is_missing_until_it_recovers(tmp_path, content):
    root = board_tree("orin-jp6", tmp_path)
    board = Sensors(str(root))
    write(root, {CPU_TEMP: content})
    assert {"celsius", "watts"} & set(board.read()) == {"watts"}
    (root / CPU_TEMP).rename(root / "broken")
    write(root, {CPU_TEMP: 60000})
    assert board.read()["celsius"] == 60


def test_reads_that_fail_with_eagain(tmp_path, monkeypatch):
    def again(descriptor, size):
        raise BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable")

    board = Sensors(str(board_tree("orin-jp6", tmp_path)))
    with monkeypatch.context() as patch:
        patch.setattr(os, "read", again)
        assert set(board.read()) == {"time", "end"}


@pytest.mark.parametrize(
    ("name", "file"),
    [("nano", f"{NANO_POWER}/in_power0_input"), ("orin-agx", "sys/bus/i2c/devices/1-0040/hwmon/hwmon1/curr2_input")],
)
def test_some_rails_never_pass_for_all(tmp_path, name, file):
    root = board_tree(name, tmp_path)
    write(root, {file: None})
    assert "watts" not in read(root)


def test_a_zone_that_hangs_is_left_behind_once(tmp_path, monkeypatch):
    root = board_tree("orin-jp6", tmp_path)
    board = Sensors(str(root))
    monkeypatch.setattr(sensors, "PATIENCE_S", 0.3)
    (root / CPU_TEMP).unlink()
    os.mkfifo(root / CPU_TEMP)
    before = set(threading.enumerate())
    readings = [board.read() for _ in range(3)]
    (stuck,) = set(threading.enumerate()) - before
    (root / CPU_TEMP).write_text("70000")
    stuck.join()
    assert all("celsius" not in reading and "watts" in reading for reading in readings)


def test_a_vcgencmd_that_hangs_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(sensors, "PATIENCE_S", 0.3)
    root = board_tree("pi5", tmp_path)
    write(root, {"usr/bin/vcgencmd": "#!/bin/sh\nexec sleep 600"})
    threads, children = set(threading.enumerate()), psutil.Process().children()
    assert {"celsius", "watts", "throttle_bits"} & set(read(root)) == {"celsius"}
    for thread in set(threading.enumerate()) - threads:
        thread.join(30)
    assert set(psutil.Process().children()) <= set(children)


def test_no_sensors_at_all(tmp_path):
    assert set(read(tmp_path)) == {"time", "end"}


def test_sampler(tmp_path, monkeypatch):
    monkeypatch.setattr(sensors, "INTERVAL_S", 0.001)
    root = board_tree("pi4", tmp_path)
    sampler = Sampler(Sensors(str(root)))
    calls(root)
    sampler.start()
    while len((root / "vcgencmd/calls").read_text().splitlines()) < 6:
        time.sleep(0.01)
    sampler.stop()
    write(root, {CPU_TEMP: 81000})
    readings = sampler.take()
    assert ["clocks" in reading for reading in readings[:9]] == [True, False, False, False] * 2 + [True]
    assert [reading["time"] for reading in readings] == sorted(reading["time"] for reading in readings)
    assert (readings[0]["celsius"], readings[-1]["celsius"], "clocks" in readings[-1]) == (47.4, 81, True)
    assert len(sampler.take()) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_busy_time_on_this_machine():
    def busy():
        times = psutil.cpu_times()
        return times.user + times.nice + times.system + times.irq + times.softirq + times.steal

    assert busy() - 0.001 <= Sensors().read()["busy_s"] <= busy() + 0.001
