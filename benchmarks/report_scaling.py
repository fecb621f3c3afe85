"""Time, peak memory and file size of `armbench report` on made-up results of 500 samples each.

Then the time that Chromium takes to open each HTML report, to filter it and to sort its table, as the median of five.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "helpers"))
from made_up_results import many, store

COUNTS = (100, 1_000, 10_000)
REPEATS = 5
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
ACTIONS = {
    "open": lambda page: page.reload(),
    "filter": lambda page: page.select_option("[name=type]", "int8"),
    "clear": lambda page: page.dispatch_event("#filters button", "click"),
    "sort": lambda page: page.dispatch_event("th button:text-is('Latency')", "click"),
}


def measure(folder: Path, output: Path) -> tuple[float, float]:
    """Seconds and peak MB of a fresh process."""
    command = [sys.executable, "-c", "from armbench.cli.report import report; report()", folder, "-o", output]
    start = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"report failed for {output.name}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def in_browser(file: Path) -> list[float]:
    """Seconds for each action, until the next frame has been painted."""
    from browsing import chromium, opened  # late, since a child's peak memory starts at this process's

    seconds = {name: [] for name in ACTIONS}
    with chromium() as browser, opened(browser, file) as page:
        for _ in range(REPEATS):
            for name, act in ACTIONS.items():
                start = time.perf_counter()
                act(page)
                page.evaluate(PAINTED)
                seconds[name].append(time.perf_counter() - start)
    return [statistics.median(times) for times in seconds.values()]


def main() -> None:
    print(f"{'format':8}{'results':>8}{'seconds':>9}{'peak MB':>9}{'file MB':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        folders = {count: store(many(count, samples=500), Path(scratch, str(count))) for count in COUNTS}
        for suffix in ("txt", "csv", "html"):
            for count, folder in folders.items():
                output = Path(scratch, f"{count}.{suffix}")
                seconds, peak = measure(folder, output)
                print(f"{suffix:8}{count:8}{seconds:9.2f}{peak:9.0f}{output.stat().st_size / 1e6:9.2f}")
        print(f"\n{'browser':8}{'results':>8}", *(f"{name + ' s':>8}" for name in ACTIONS))
        for count in COUNTS:
            print(f"{count:16}", *(f"{one:8.2f}" for one in in_browser(Path(scratch, f"{count}.html"))))


if __name__ == "__main__":
    main()
