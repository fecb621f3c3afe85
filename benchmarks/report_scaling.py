"""Time and peak memory of `armbench report` on 1,000 and on 10,000 made-up results of 500 samples each."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "helpers"))
from made_up_results import many, store

COUNTS = (1_000, 10_000)


def measure(folder: Path, output: Path) -> tuple[float, float]:
    """Seconds and peak MB of a fresh process."""
    command = [sys.executable, "-c", "from armbench.cli.report import report; report()", folder, "-o", output]
    start = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"report failed for {output.name}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    print(f"{'format':8}{'results':>8}{'seconds':>9}{'peak MB':>9}{'file MB':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        folders = {count: store(many(count, samples=500), Path(scratch, str(count))) for count in COUNTS}
        for suffix in ("txt", "csv", "html"):
            for count, folder in folders.items():
                output = Path(scratch, f"report.{suffix}")
                seconds, peak = measure(folder, output)
                print(f"{suffix:8}{count:8}{seconds:9.2f}{peak:9.0f}{output.stat().st_size / 1e6:9.1f}")


if __name__ == "__main__":
    main()
