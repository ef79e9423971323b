"""What Linux says of a process and its children, such as the one that fits hit models."""

import os
import re
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    """With that of its children, running or ended."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children(pid)))


def children(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}").glob("task/*/children")
    return [int(child) for each in lists for child in each.read_text().split()]


def peak_bytes(pid: int) -> int:
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
