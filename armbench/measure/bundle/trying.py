"""Runs a new bundle's own check, on the machine that it is for."""

from __future__ import annotations

import subprocess
from pathlib import Path

from armbench.formats.converter import last_words
from armbench.measure.job import Job
from armbench.results import manifest
from armbench.support import progress
from armbench.support.errors import ArmbenchError
from armbench.support.files import file_hash


def try_bundle(folder: Path, about: manifest.Manifest, job: Job) -> None:
    backend, machine = job.backend, job.backend.machine
    files = {folder / name: file_hash(folder / name) for name in (manifest.SCRIPT, manifest.NAME)}
    files |= {folder / name: digest for name, digest in about.files.items()}
    command = machine.link.command([*machine.python, machine.place(files)])
    limit_s = machine.timeout + backend.runtime.build_seconds(backend.target)
    with progress.task("Trying the bundle"):
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=limit_s)
        except subprocess.TimeoutExpired:
            raise ArmbenchError(f"its {manifest.SCRIPT} did not finish in {limit_s:g} s") from None
    if done.returncode:
        said = last_words(done.stderr.decode(errors="replace")) or f"it ended with status {done.returncode}"
        raise ArmbenchError(f"its {manifest.SCRIPT} does not pass on {machine.host or 'this machine'}: {said}")
