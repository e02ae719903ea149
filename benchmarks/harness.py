"""Timing, data and tables for the benchmarks."""

import ctypes
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

# A contender slower than this is timed once: more runs would not change who wins.
SLOW_SECONDS = 5
TESTS = Path(__file__).resolve().parent.parent / "tests"

# Users' processes find Python's bytecode on disk, so new processes here must be able to leave it there.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def data_folder(name: str) -> Path:
    if "DUCKMINE_DATA" not in os.environ:
        sys.exit("Skipped: set DUCKMINE_DATA to the folder that holds baskets/ and uci/.")
    return Path(os.environ["DUCKMINE_DATA"]) / name


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def race(jobs: Mapping[str, Callable[[], object]], runs: int = 5, slow: float = SLOW_SECONDS) -> dict[str, float]:
    """Median seconds of each job. They take turns, so that a noisy spell slows all alike, after a warm-up."""
    first = {name: seconds(job) for name, job in jobs.items()}
    times = {name: [] for name in jobs if first[name] < slow or name.startswith("duckmine")}
    for _ in range(runs):
        for name, measured in times.items():
            if len(measured) < 1 or measured[0] < slow:
                measured.append(seconds(jobs[name]))
    return first | {name: statistics.median(measured) for name, measured in times.items()}


def in_new_process(*arguments: str) -> str:
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, text=True).stdout


def extra_peak_megabytes(job: Callable[[], object], process: int | str = "self") -> float:
    """How far the job raises the process's memory above what it holds now. Linux only."""
    ctypes.pythonapi.malloc_trim(0)  # Or the job could hide in memory that was freed but kept.
    Path(f"/proc/{process}/clear_refs").write_text("5")
    before = int(Path(f"/proc/{process}/statm").read_text().split()[1]) * resource.getpagesize()
    job()
    status = dict(line.split(":") for line in Path(f"/proc/{process}/status").read_text().splitlines())
    return (int(status["VmHWM"].split()[0]) * 1024 - before) / 1e6


def heading(title: str, columns: Sequence[str]) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    print("|---" + "|--:" * (len(columns) - 1) + "|")


def shown(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.3g}" if cell < 999.5 else f"{cell:,.0f}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(shown, cells)) + " |", flush=True)


def main(parts: Mapping[str, Callable[..., None]]) -> None:
    """Run the part named on the command line, with any further arguments, or else every public part."""
    if len(sys.argv) > 1:
        parts[sys.argv[1]](*sys.argv[2:])
    else:
        for name, part in parts.items():
            if not name.startswith("_"):
                part()
