"""Python's cycle collector, which keeps rescanning what importing, tracing and compiling create."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Set by the command line. Under the Python API the heap is the caller's, and must stay collectable.
process_is_ours = ContextVar("process_is_ours", default=False)


@contextmanager
def collector_paused() -> Iterator[None]:
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextmanager
def lasting_imports() -> Iterator[None]:
    """Scanning torch's objects takes a third of a second, and exiting would do it several times."""
    with collector_paused():
        yield
        if process_is_ours.get():
            gc.freeze()
