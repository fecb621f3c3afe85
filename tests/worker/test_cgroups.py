"""A container's limits. The trees follow the kernel's documentation of cgroups, and Docker's layouts."""

import msgspec
import pytest
from boards import board_tree, folder_of, write
from support import codes

import armbench
from armbench.machines.machine import Machine
from armbench.results.record import System
from armbench.worker.system import board, monitor

MB = 10**6
UNLIMITED = 9223372036854771712
TOP = "sys/fs/cgroup"


def version_2(own):
    mount = "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
    return {"proc/self/cgroup": f"0::{own}", "proc/self/mountinfo": f"24 1 8:1 / / rw - ext4 /dev/sda1 rw\n{mount}"}


def version_1(own, mounted):
    kinds = ["cpuset", "cpu,cpuacct", "memory"]
    mounts = [f"31 30 0:27 {mounted} /{TOP}/{kind} ro master:9 - cgroup cgroup rw,{kind}" for kind in kinds]
    return {
        "proc/self/cgroup": "".join(f"{number}:{kind}:{own}\n" for number, kind in enumerate(kinds, 1)) + "0::/",
        "proc/self/mountinfo": "\n".join([*mounts, f"32 30 0:28 / /{TOP}/unified rw - cgroup2 cgroup2 rw"]),
    }


def group(path, **files):
    return folder_of(f"{TOP}/{path}", **{name.replace("_", ".", 1): content for name, content in files.items()})


CACHED = f"anon {100 * MB}\nactive_file {50 * MB}\ninactive_file {150 * MB}"
CASES = {
    "no cgroups": ({}, None, None, 3072 * MB),
    "2, no limit": (
        version_2("/user.slice") | group("user.slice", cpu_max="max 100000", memory_max="max"),
        None,
        None,
        3072 * MB,
    ),
    "2, docker": (
        version_2("/")
        | group("", cpu_max="150000 100000", memory_max=512 * MB, memory_current=300 * MB, memory_stat=CACHED),
        1.5,
        512 * MB,
        412 * MB,
    ),
    "2, the parent is tighter and fuller": (
        version_2("/pods/a:b")
        | group("pods", cpu_max="25000 50000", memory_max=1000 * MB, memory_current=900 * MB)
        | group("pods/a:b", cpu_max="200000 100000", memory_max=600 * MB, memory_current=100 * MB)
        | group("pods/other", cpu_max="1000 100000", memory_max=MB),
        0.5,
        600 * MB,
        100 * MB,
    ),
    "2, over memory.high": (
        version_2("/") | group("", memory_high=200 * MB, memory_current=210 * MB),
        None,
        200 * MB,
        1,
    ),
    "2, more than the machine has": (version_2("/") | group("", memory_max=9000 * MB), None, 9000 * MB, 3072 * MB),
    "1, no limit": (
        version_1("/", "/")
        | group("cpu,cpuacct", cpu_cfs_quota_us=-1, cpu_cfs_period_us=100000)
        | group("memory", memory_limit_in_bytes=UNLIMITED, memory_stat=f"hierarchical_memory_limit {UNLIMITED}"),
        None,
        None,
        3072 * MB,
    ),
    "1, docker": (
        version_1("/docker/c0ffee", "/docker/c0ffee")
        | group("cpu,cpuacct", cpu_cfs_quota_us=200000, cpu_cfs_period_us=100000)
        | group("memory", memory_limit_in_bytes=512 * MB, memory_usage_in_bytes=300 * MB)
        | group("memory", memory_stat=f"inactive_file 0\ntotal_inactive_file {100 * MB}"),
        2,
        512 * MB,
        312 * MB,
    ),
    "1, nested, under a limit out of sight": (
        version_1("/docker/c0ffee/job", "/docker/c0ffee")
        | group("cpu,cpuacct", cpu_cfs_quota_us=300000, cpu_cfs_period_us=100000)
        | group("cpu,cpuacct/job", cpu_cfs_quota_us=-1, cpu_cfs_period_us=100000)
        | group("memory/job", memory_limit_in_bytes=UNLIMITED, memory_stat=f"hierarchical_memory_limit {700 * MB}"),
        3,
        700 * MB,
        700 * MB,
    ),
    "1, another's group": (
        version_1("/mine", "/docker/c0ffee") | group("memory", memory_limit_in_bytes=MB),
        None,
        None,
        3072 * MB,
    ),
}


@pytest.mark.parametrize(("files", "cores", "limit", "available"), CASES.values(), ids=CASES)
def test_limits(tmp_path, files, cores, limit, available):
    root = board_tree("pi5", tmp_path)
    write(root, {"proc/meminfo": "MemTotal: 4000000 kB\nMemAvailable: 3000000 kB", **files})
    system = msgspec.convert(board.facts(str(root)), System)
    assert (system.cpu_limit, system.memory_limit_bytes) == (cores, limit)
    assert monitor.available_bytes(str(root)) == available


@pytest.mark.parametrize(
    ("quota", "asked", "threads", "warned"),
    [(1.5, None, 1, False), (0.5, None, 1, True), (1.5, 2, 2, True), (2, 2, 2, False)],
)
def test_threads_follow_the_quota(monkeypatch, quota, asked, threads, warned):
    start = Machine.__init__

    def in_a_container(machine, *arguments):
        start(machine, *arguments)
        machine.system.cpu_limit = quota

    monkeypatch.setattr(Machine, "__init__", in_a_container)
    result = armbench.run("logreg", once=True, threads=asked)
    if len(result.config.cpus) < 2:
        pytest.skip("needs two cores")
    assert (result.config.threads, "cpu-quota" in codes(result), result.system.cpu_limit) == (threads, warned, quota)
