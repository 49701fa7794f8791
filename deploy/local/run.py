"""`make local`: runs the local stack until it is told to stop, and leaves nothing behind."""

import contextlib
import signal
import sys

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main() -> int:
    # The import takes long enough for a Ctrl-C to land in it, so signals wait until it is done.
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    from deploy.local.kafka import KafkaError
    from deploy.local.stack import StackError, run_stack

    for number in STOP_SIGNALS:
        signal.signal(number, _interrupt_once)
    try:
        with contextlib.ExitStack() as cleanup:
            try:
                signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
                run_stack(cleanup)
            finally:
                _ignore_stop_signals()
    except KeyboardInterrupt:
        return 0
    except (KafkaError, StackError) as error:
        print(error, file=sys.stderr)
    return 1


def _interrupt_once(*_: object) -> None:
    _ignore_stop_signals()
    raise KeyboardInterrupt


def _ignore_stop_signals() -> None:
    """A second Ctrl-C must not cut the cleanup short."""
    for number in STOP_SIGNALS:
        # Not SIG_IGN: Python reports an error for a signal that was already on its way.
        signal.signal(number, lambda *_: None)


if __name__ == "__main__":
    sys.exit(main())
