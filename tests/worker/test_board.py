import json
import os
import platform
import shutil
import sys

import msgspec
import psutil
import pytest
from boards import BOARDS, CPU, MODEL, SERIAL, V8, board_tree, cpuinfo, policy, write

from armbench.results.record import Cores, ScaledDevice, System
from armbench.worker.system.board import facts

MHZ = 10**6
X86_CPUINFO = "processor\t: 0\nvendor_id\t: AuthenticAMD\nmodel\t\t: 1\nmodel name\t: AMD EPYC\nflags\t\t: fpu avx2 fma"


def system_of(root):
    return msgspec.convert(facts(str(root)), System)


@pytest.fixture
def python_on(monkeypatch):
    def pretend(machine, bits=64, sysname="Linux"):
        monkeypatch.setattr(os, "uname", lambda: os.uname_result((sysname, "host", "6.1.0", "#1", machine)))
        monkeypatch.setattr(sys, "maxsize", 2 ** (bits - 1) - 1)

    return pretend


@pytest.mark.parametrize(
    ("name", "board", "cores", "armv82"),
    [
        ("pi4", "Raspberry Pi 4 Model B Rev 1.4", [("Cortex-A72", range(4))], False),
        ("pi5", "Raspberry Pi 5 Model B Rev 1.0", [("Cortex-A76", range(4))], True),
        ("nano", "NVIDIA Jetson Nano Developer Kit", [("Cortex-A57", range(4))], False),
        ("orin-jp6", "NVIDIA Orin Nano Developer Kit", [("Cortex-A78AE", range(6))], True),
        ("rk3588", "Radxa ROCK 5B", [("Cortex-A76", [6, 7]), ("Cortex-A76", [4, 5]), ("Cortex-A55", range(4))], True),
        ("rk3399", "Radxa ROCK Pi 4C", [("Cortex-A72", [4, 5]), ("Cortex-A53", range(4))], False),
    ],
)
def test_identifies_the_board(tmp_path, name, board, cores, armv82):
    system = system_of(board_tree(name, tmp_path / "a [b] *"))
    assert system.board == board
    assert [(kind.name, kind.cpus) for kind in system.cores] == [(name, list(cpus)) for name, cpus in cores]
    assert (system.dot_product, system.fp16) == (armv82, armv82)
    assert (system.os, system.memory_bytes) == ("Debian GNU/Linux 12 (bookworm)", 4_096_000_000)


@pytest.mark.parametrize("name", BOARDS)
def test_facts_fill_the_record_and_hold_no_serial(tmp_path, python_on, name):
    python_on("aarch64")
    found = facts(str(board_tree(name, tmp_path)))
    assert set(found) ^ set(System.__struct_fields__) == {"host", "numpy", "allowed_cpus"}
    assert found["emulated"] is False
    assert SERIAL not in json.dumps(found)


def test_clocks_and_governors(tmp_path):
    root = board_tree("rk3588", tmp_path)
    write(root, {f"{CPU}/cpufreq/policy6/scaling_governor": "performance"})
    write(root, {f"{CPU}/cpufreq/policy0/scaling_max_freq": 1200000})
    system = system_of(root)
    assert [(kind.governor, kind.min_hz, kind.max_hz, kind.top_hz) for kind in system.cores] == [
        ("performance", 408 * MHZ, 2352 * MHZ, 2352 * MHZ),
        ("ondemand", 408 * MHZ, 2304 * MHZ, 2304 * MHZ),
        ("ondemand", 408 * MHZ, 1200 * MHZ, 1800 * MHZ),
    ]
    assert [device.name for device in system.devices] == ["dmc", "fb000000.gpu", "fdab0000.npu"]
    assert system.devices[0] == ScaledDevice(name="dmc", governor="dmc_ondemand", hz=528 * MHZ, max_hz=2112 * MHZ)


def test_a_big_core_capped_below_a_little_one_is_still_first(tmp_path):
    root = board_tree("rk3399", tmp_path)
    write(root, policy([4, 5], 408, 1200))
    assert system_of(root).cores[0].name == "Cortex-A72"


def test_capacity_orders_unknown_cores(tmp_path):
    write(tmp_path, cpuinfo({0: "0xd05", 1: "0x804"}, V8, maker="0x51"))
    write(tmp_path, {f"{CPU}/cpu0/cpu_capacity": 400, f"{CPU}/cpu1/cpu_capacity": 1024})
    names = [kind.name for kind in system_of(tmp_path).cores]
    assert names == ["implementer 0x51 part 0x804", "implementer 0x51 part 0xd05"]


@pytest.mark.parametrize(
    ("name", "mode", "release"),
    [
        ("nano", "MAXN", "R32.7.1"),
        ("orin-jp5", "15W", "R35.4.1"),
        ("orin-jp6", "MAXN_SUPER", "R36.4.3"),
        ("pi5", None, None),
    ],
)
def test_jetson_mode_and_release(tmp_path, name, mode, release):
    system = system_of(board_tree(name, tmp_path))
    assert (system.power_mode, system.jetson_release) == (mode, release)


def test_a_power_mode_without_a_name_keeps_its_number(tmp_path):
    write(tmp_path, {"var/lib/nvpmodel/status": "pmode:0010"})
    assert system_of(tmp_path).power_mode == "mode 10"


def test_offline_and_disallowed_cores(tmp_path, monkeypatch):
    write(tmp_path, cpuinfo(dict.fromkeys([0, 3, 4, 5], "0xd07"), V8) | {f"{CPU}/online": "0,3-5"})
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1, 2, 3, 4}, raising=False)
    found = facts(str(tmp_path))
    assert (found["cores"][0]["cpus"], found["allowed_cpus"]) == ([0, 3, 4, 5], [0, 3, 4])


def test_a_container_that_masks_the_device_tree(tmp_path):
    root = board_tree("pi5", tmp_path)
    (root / MODEL).unlink()
    assert system_of(root).board == "Raspberry Pi 5 Model B Rev 1.0"


def test_a_32_bit_kernel(tmp_path):
    write(tmp_path, cpuinfo({0: "0xd08"}, "half thumb neon vfpv4", head="model name\t: ARMv7 Processor rev 3 (v7l)\n"))
    system = system_of(tmp_path)
    assert (system.cores[0].name, system.dot_product) == ("Cortex-A72", False)
    assert "neon" in system.features


@pytest.mark.parametrize(
    ("machine", "bits", "arch"),
    [("aarch64", 64, "aarch64"), ("aarch64", 32, "armv7l"), ("armv8l", 32, "armv7l"), ("armv6l", 32, "armv6l")],
)
def test_arch_is_the_interpreters(tmp_path, python_on, machine, bits, arch):
    python_on(machine, bits)
    write(tmp_path, {"proc/sys/kernel/arch": "aarch64"})
    system = system_of(tmp_path)
    assert (system.arch, system.bits, system.emulated) == (arch, bits, False)


VIRT = {"sys/firmware/devicetree/base/compatible": "linux,dummy-virt\0"}


@pytest.mark.parametrize(
    ("files", "emulated"),
    [
        pytest.param({"proc/sys/kernel/arch": "x86_64"}, True, id="binfmt"),
        pytest.param({f"{CPU}/modalias": "cpu:type:x86,ven0002fam0019:feature:,0000"}, True, id="binfmt, old kernel"),
        pytest.param({"proc/cpuinfo": X86_CPUINFO}, True, id="the host's cpuinfo"),
        pytest.param({"proc/sys/kernel/arch": "aarch64", "proc/self/comm": "qemu-aarch64-st"}, True, id="qemu on Arm"),
        pytest.param(VIRT | cpuinfo({0: "0x051"}, V8, maker="0x00"), True, id="qemu-system, max"),
        pytest.param(VIRT | cpuinfo({0: "0xd08"}, V8, head="BogoMIPS\t: 125.00\n"), True, id="qemu-system, A72"),
        pytest.param(VIRT | cpuinfo({0: "0xd0c"}, V8, head="BogoMIPS\t: 50.00\n"), False, id="KVM"),
        pytest.param({f"{CPU}/modalias": "cpu:type:aarch64:feature:,0000"}, False, id="hardware"),
    ],
)
def test_emulation(tmp_path, python_on, files, emulated):
    python_on("aarch64")
    write(tmp_path, files)
    assert system_of(tmp_path).emulated is emulated


def test_x86(tmp_path, python_on):
    python_on("x86_64")
    write(tmp_path, {"proc/cpuinfo": X86_CPUINFO, "proc/sys/kernel/arch": "x86_64"})
    system = system_of(tmp_path)
    assert system.cores == [Cores(name="AMD EPYC", cpus=[0])]
    assert (system.features, system.dot_product, system.board, system.emulated) == (["avx2", "fma"], None, None, False)


def test_a_system_without_proc_or_affinity(tmp_path, python_on, monkeypatch):
    python_on("arm64", sysname="Darwin")
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    system = system_of(tmp_path)
    assert (system.arch, system.os, system.cores, system.memory_bytes) == ("aarch64", "Darwin", [], None)
    assert facts(str(tmp_path))["allowed_cpus"] == list(range(os.cpu_count()))


def test_unreadable_files_are_missing_values(tmp_path):
    root = board_tree("pi4", tmp_path)
    shutil.rmtree(root / CPU)
    write(root, {"proc/meminfo": None, f"{CPU}/cpufreq/policy0/related_cpus": "0 1 2 3"})
    system = system_of(root)
    assert (system.cores, system.memory_bytes) == ([Cores(name="Cortex-A72", cpus=[0, 1, 2, 3])], None)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_this_machine():
    system = system_of("/")
    assert (system.python, system.kernel) == (platform.python_version(), platform.release())
    assert system.memory_bytes == psutil.virtual_memory().total
    assert facts()["allowed_cpus"] == psutil.Process().cpu_affinity()
