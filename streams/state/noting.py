"""What a live host logs and counts of the fold's outputs."""

from collections import Counter
from collections.abc import Iterable
from logging import Logger

from trackrecord.schemas.outputs import Alert, DeadLetter, Output


def note(outputs: Iterable[Output], dead_letters: Counter[str], log: Logger) -> None:
    for output in outputs:
        if type(output) is Alert and output.severity != "info":
            log.info("%s %s: %r", output.kind, output.state, output.summary)
        elif type(output) is DeadLetter:
            dead_letters[output.stage] += 1
            if output.processor:
                log.error("the processor %s failed on %s: %r", output.processor, output.origin, output.reason)
