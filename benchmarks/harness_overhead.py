"""What armbench adds: to LeNet's test time, to a command's wall time, and by sampling sensors."""

import statistics
import subprocess
import time
from functools import partial

import psutil
from common import PROGRAMS, RUNTIMES, Bare, in_turns, job_for, report_ratio, scratch_folder

from armbench.worker.messages import Turn


def test_time(runtime):
    def one_pair_of_processes():
        with job.start() as ours, Bare(job.artifact.path, job.backend.threads) as bare:
            return statistics.median(
                in_turns(lambda: ours.time(0, 100, turn=Turn(settle=True)).median, partial(bare.time, 100), 12)
            )

    with job_for("lenet", runtime=runtime) as job:
        ratios = [one_pair_of_processes() for _ in range(14)]
    report_ratio(f"LeNet's test time over a bare loop, {runtime}", ratios, 1.03)


def wall_time(*command):
    start = time.perf_counter()
    subprocess.run([PROGRAMS / command[0], *command[1:]], check=True, capture_output=True)
    return time.perf_counter() - start


def commands():
    wall_time("armbench", "export", "lenet", "-o", "lenet.tflite")
    peer = partial(wall_time, "litert-benchmark", "--model", "lenet.tflite")
    for flags, at_most in (((), 2.5), (("--once",), 1)):
        ours = partial(wall_time, "armbench", "run", "lenet", *flags)
        ours(), peer()
        report_ratio(f"`{' '.join(ours.args)}` over litert-benchmark, wall time", in_turns(ours, peer, 12), at_most)


def sensors():
    with job_for("lenet") as job:
        instance, machine = job.start(), job.backend.machine
        machine.readings()
        monitor = psutil.Process(machine.monitor._process.pid)

        def block(sampling):
            monitor.resume() if sampling else monitor.suspend()
            return instance.time(0.25, 1).median  # one reading's worth

        ratios = in_turns(partial(block, True), partial(block, False), 100)
        monitor.resume()
    report_ratio("LeNet's test time with sensors sampled, over without", ratios, 1.01)


def main():
    with scratch_folder():
        for runtime in RUNTIMES:
            test_time(runtime)
        commands()
        sensors()


if __name__ == "__main__":
    main()
