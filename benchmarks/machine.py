"""What the figures are measured on: python benchmarks/machine.py. Linux only."""

import os
import platform
import re
from pathlib import Path

import duckdb
from harness import heading, main, row


def specification():
    about = Path("/proc/cpuinfo").read_text()
    named = re.search(r"model name\s*: (.*)", about)
    traits = [trait for flag, trait in (("avx512f", "AVX-512"), ("hypervisor", "virtual")) if flag in about]
    gigabytes = round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30)
    heading("The machine", ["processor", "cores", "memory, GB", "system", "Python", "DuckDB"])
    processor = ", ".join([named[1] if named else platform.machine(), *traits])
    python = ".".join(platform.python_version_tuple()[:2])
    row(processor, len(os.sched_getaffinity(0)), gigabytes, platform.system(), python, duckdb.__version__)


if __name__ == "__main__":
    main({"specification": specification})
