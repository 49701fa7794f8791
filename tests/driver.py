"""Runs events through the real checks, serializers and processors, with no broker."""

import json

from trackrecord.inputs.checking import check, parse
from trackrecord.processors.views.report import report
from trackrecord.schemas.entries import Entry, encode_entry, pack, unpack
from trackrecord.schemas.outputs import Alert, DeadLetter
from trackrecord.schemas.settings import Settings
from trackrecord.streams.replay import Replay

START = 1_767_225_600.0  # 2026-01-01T00:00:00Z
RECEIVED = START + 3_650 * 86_400
"""Late enough that no test's event lies in the future by accident."""


class Driver:
    """Each event without a time comes `step` seconds after the one before. The agent is `a` by default."""

    def __init__(self, step=1.0, **settings):
        self.settings = Settings(**settings)
        self.outputs = []
        self.time = START
        self.step = step
        self._replay = Replay(self.settings, self.outputs.append)
        self._offset = 0

    def send(self, received=RECEIVED, **fields):
        """Returns the outputs that this event caused."""
        if "time" not in fields:
            self.time = fields["time"] = self.time + self.step
        record = json.dumps({"agent": "a", **fields}).encode()
        body = check(parse(record, self.settings.max_record_bytes), "task_outcome")
        self._offset += 1
        before = len(self.outputs)
        [entry] = unpack(pack([encode_entry(Entry(body, received, "driver/0.0/0", self._offset))]))
        self._replay.take(entry)
        return self.outputs[before:]

    def outcomes(self, verdicts, **fields):
        """`verdicts` is a text such as `1101 0010`, or booleans."""
        if isinstance(verdicts, str):
            verdicts = [mark == "1" for mark in verdicts.replace(" ", "")]
        return [output for success in verdicts for output in self.send(success=bool(success), **fields)]

    def command(self, action, **fields):
        """Returns why it was refused, or None if it took effect."""
        outputs = self.send(type="command", action=action, **fields)
        return next((output.reason for output in outputs if isinstance(output, DeadLetter)), None)

    def pages(self, state=None):
        alerts = [output for output in self.outputs if isinstance(output, Alert)]
        return [alert for alert in alerts if alert.severity != "info" and state in (None, alert.state)]

    def fleet(self):
        fleet = self._replay.finish(RECEIVED)
        assert not fleet.counts().processor_errors, [o for o in self.outputs if isinstance(o, DeadLetter)]
        return fleet

    def report(self):
        return report(self.fleet())

    def agent(self, name="a"):
        return self.report()["agents"][name]
