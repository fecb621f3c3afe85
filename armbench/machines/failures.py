"""Why a worker failed, in words that say what to try."""

from __future__ import annotations

import re
import signal

from armbench.support.errors import ArmbenchError

_SIGNALS = {
    signal.SIGKILL: "was killed (SIGKILL), most likely for lack of memory. Try a smaller --batch, or --type int8",
    signal.SIGILL: (
        "hit an illegal instruction (SIGILL): what it was running was built for a newer CPU. "
        "Try another version of that package; `armbench doctor` lists the versions and this CPU's features"
    ),
    signal.SIGSEGV: "crashed (SIGSEGV), most likely from a fault in the runtime. Try another --runtime or version",
    signal.SIGABRT: "aborted (SIGABRT), most likely from a failed assertion or allocation in the runtime",
    signal.SIGBUS: "crashed (SIGBUS), most likely because a mapped file was cut short or the disk is full",
}
_REMEDIES = {
    "CreateWrapperFromFile|_ARRAY_API|compiled using NumPy 1": "This runtime needs NumPy 1: pip install 'numpy<2'",
    "No module named 'numpy'": "Install it in the worker's Python: pip install numpy",
    "MemoryError|bad_alloc|Failed to allocate": "The machine ran out of memory. Try a smaller --batch, or --type int8",
    "Select TensorFlow op|Flex": "The model needs TensorFlow's own operators; convert it without them",
    "share/armbench/python": "Run `armbench setup` for this host again",
    "not a TTY": "Start the container with -i and without -t",
    "No space left": "Free some space, or set ARMBENCH_CACHE there to another disk",
}
_SSH_FAILED = 255


class WorkerFailure(ArmbenchError):
    """A worker raised an error, died or hung. It becomes a stored result with the status `failed`."""

    def __init__(self, phase: str, cause: str) -> None:
        super().__init__(f"in the {phase} phase, {cause}")
        self.phase = phase


def raised(error: str, stderr: str) -> str:
    error = re.sub(r"[\s\x00-\x1f]+", " ", error).strip()[:1000]  # Arm NN prints operator codes as raw bytes
    return f"the worker reported {error}{_remedy(error + stderr)}"


def died(status: int | None, host: str | None, stderr: str) -> str:
    if host and "Session open refused" in stderr:
        return (
            f"{host} allows no more workers on one connection. Compare fewer at once, or raise its sshd's MaxSessions"
        )
    if host and (status is None or status == _SSH_FAILED or status < 0):
        return f"the connection to {host} was lost: the link dropped, or the board rebooted or lost power"
    number = -status if status and status < 0 else (status or 0) - 128
    if number in _SIGNALS:
        cause = _SIGNALS[signal.Signals(number)]
    else:
        cause = f"was ended by signal {number}" if number > 0 else f"exited with status {status}"
    lines = [line.strip() for line in stderr.splitlines() if line.strip() and not line.startswith("INFO")]
    return f"the worker {cause}" + (f". Its last words: {lines[-1][:500]}" if lines else "") + _remedy(stderr)


def hung(limit_s: float, local_pid: int | None) -> str:
    cause = "It hung, or the machine is swapping"
    if local_pid:
        import psutil

        busy = psutil.Process(local_pid).cpu_percent(0.2) > 20
        cause = "It was still computing" if busy else "It was idle, so it hung or the machine is swapping"
    return f"the worker gave no answer within {limit_s:.0f} s. {cause}; --timeout allows longer"


def _remedy(text: str) -> str:
    return next((f". {remedy}" for pattern, remedy in _REMEDIES.items() if re.search(pattern, text)), "")
