"""Refuse work that would not fit in memory, rather than be killed in the middle of it."""

from collections.abc import Iterator
from pathlib import Path

from knntune.errors import UserError

_NEGLIGIBLE = 50e6  # Bytes that are not worth a look.
# For each version of Linux's control groups: a line's mark in /proc/self/cgroup, where the groups
# are, the file that holds the limit, and the count in memory.stat that cannot be reclaimed.
_CONTROL_GROUPS = (
    ("", "/sys/fs/cgroup", "memory.max", "anon"),
    ("memory", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss"),
)


def require_memory(needed: float, work: str, remedy: str) -> None:
    """`needed` is in bytes, beyond what the process holds already."""
    if needed > _NEGLIGIBLE and needed > (free := max(0, min(_rooms()))):
        raise UserError(
            f"{work} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free. {remedy}"
        )


def _rooms() -> Iterator[int]:
    """The bytes that the machine, `ulimit -v` and a container each leave."""
    import psutil  # Serving does without it.

    yield psutil.virtual_memory().available
    if not psutil.LINUX:
        return
    process = psutil.Process()
    if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        yield limit - process.memory_info().vms
    own = dict(line.split(":", 2)[1:] for line in _lines(Path("/proc/self/cgroup")))
    for mark, root, limit_file, held in _CONTROL_GROUPS:
        group = Path(own.get(mark, "").lstrip("/"))
        for folder in (Path(root, part) for part in (group, *group.parents)):
            if (size := "".join(_lines(folder / limit_file))).isdigit():
                counts = dict(line.split()[:2] for line in _lines(folder / "memory.stat"))
                yield int(size) - int(counts.get(held, 0))


def _lines(file: Path) -> list[str]:
    return file.read_text().splitlines() if file.exists() else []
