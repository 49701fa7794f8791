"""How a process that folds sets Python's garbage collector."""

import atexit
import gc


def collect_rarely() -> None:
    """Nearly all that the fold allocates is freed by counting, and a collection walks the whole state."""
    gc.set_threshold(50_000, 20, 100)
    # Or the collector would walk all of it once more as the process ends.
    atexit.unregister(gc.freeze)
    atexit.register(gc.freeze)


def leave_to_the_exit(state: object) -> None:
    """Freeing a large fleet object by object takes a hundredth of its replay. In a cycle it stays."""
    cycle: list[object] = [state]
    cycle.append(cycle)
