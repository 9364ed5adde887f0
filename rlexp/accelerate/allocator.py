"""Has glibc keep the memory that a step frees, for the next step.

Left alone it hands large blocks back to the system, and faulting them in again can double a step's time.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
KEEPING = {M_TRIM_THRESHOLD: 2**30, M_MMAP_MAX: 0}
USUAL = {M_TRIM_THRESHOLD: 2**26, M_MMAP_MAX: 65_536}  # where glibc's own tuning settles
_outermost = Lock()


@contextmanager
def freed_memory_kept() -> Iterator[None]:
    if platform.libc_ver()[0] != "glibc" or not _outermost.acquire(blocking=False):
        yield
        return
    libc = ctypes.CDLL(None)
    for option in KEEPING.items():
        libc.mallopt(*option)
    try:
        yield
    finally:
        for option in USUAL.items():
            libc.mallopt(*option)
        libc.malloc_trim(0)
        _outermost.release()
