"""Other ways to page on a fall in success rate. Each is given the baseline, and then each verdict in turn."""

from collections import deque
from collections.abc import Callable, Sequence
from math import log
from typing import Any

Detector = Callable[[bool], bool]
"""Takes a success or a failure; True is a fresh alarm."""
Rival = Callable[[Sequence[bool]], Detector]


def _fresh(holds: Detector) -> Detector:
    """A rule that holds for a while alarms only when it starts to."""
    held = False

    def detect(success: bool) -> bool:
        nonlocal held
        before, held = held, holds(success)
        return held and not before

    return detect


def last_100(baseline: Sequence[bool]) -> Detector:
    window = deque(baseline, maxlen=100)
    successes, limit = sum(window), 95 * sum(baseline)

    def holds(success: bool) -> bool:
        nonlocal successes
        successes += success - window[0]
        window.append(success)
        return successes * len(baseline) < limit

    return _fresh(holds)


def cold_streak(baseline: Sequence[bool]) -> Detector:
    window = list(baseline[-20:])

    def holds(success: bool) -> bool:
        window[:] = [*window[1:], success]
        return sum(window[:10]) - sum(window[10:]) > 2

    return _fresh(holds)


def told_cusum(before: float, after: float, threshold: float) -> Rival:
    """Page's CUSUM, told both true rates: the least delay that its rate of false alarms allows."""
    steps = (log((1 - after) / (1 - before)), log(after / before))

    def start(baseline: Sequence[bool]) -> Detector:
        score = 0.0

        def detect(success: bool) -> bool:
            nonlocal score
            score = max(0.0, score + steps[success])
            alarm = score >= threshold
            if alarm:
                score = 0.0
            return alarm

        return detect

    return start


def from_river(make: Callable[[], Any], *, rises_only: bool = False) -> Rival:
    """River's detectors take errors, and learn the baseline by seeing it. `rises_only` is for ADWIN."""

    def start(baseline: Sequence[bool]) -> Detector:
        detector = make()

        def detect(success: bool) -> bool:
            before = detector.estimation if rises_only else 0.0
            detector.update(int(not success))
            return bool(detector.drift_detected) and (not rises_only or detector.estimation > before)

        for success in baseline:
            detect(success)
        return detect

    return start
