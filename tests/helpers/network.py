"""Runs Python where there is no route out, under strace."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from support import missing

ISOLATED = ["unshare", "--map-root-user", "--net"]
TRACED = ["strace", "--follow-forks", "--seccomp-bpf", "--trace=socket", "--output=calls.txt"]


def internet_sockets(*arguments):
    """The attempts to open one that Python makes with these arguments, or any process that it starts."""
    if not shutil.which("strace") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        missing("strace, and the right to make a network namespace")
    done = subprocess.run([*ISOLATED, *TRACED, sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return re.findall(r"socket\(AF_INET6?\b.*", Path("calls.txt").read_text())
