"""How a process that folds sets Python's garbage collector."""

import atexit
import contextlib
import gc
from collections.abc import Iterator


def collect_rarely() -> None:
    """Nearly all that the fold allocates is freed by counting, and a collection walks the whole state."""
    gc.set_threshold(50_000, 20, 100)
    # Or the collector would walk all of it once more as the process ends.
    atexit.unregister(gc.freeze)
    atexit.register(gc.freeze)


@contextlib.contextmanager
def long_lived() -> Iterator[None]:
    """Keeps the collector off what is built here: a walk over 10,000 agents stalls a worker for seconds."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def leave_to_the_exit(state: object) -> None:
    """Freeing a large fleet object by object takes a hundredth of its replay. In a cycle it stays."""
    cycle: list[object] = [state]
    cycle.append(cycle)
