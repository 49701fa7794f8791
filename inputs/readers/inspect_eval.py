"""An Inspect `.eval` log: a zip with a header, and a member or a folder for each sample and epoch."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, BinaryIO
from zipfile import ZipFile

from trackrecord.inputs.checking import parse_value
from trackrecord.inputs.lines import MAX_DOCUMENT_BYTES
from trackrecord.inputs.readers import BadRecordError, BinaryReader, Translated, archives
from trackrecord.inputs.readers.guards import guarded
from trackrecord.inputs.readers.inspect_samples import NO_SAMPLES, Samples

# An eval that is still running, or was killed, has only the second.
_HEADERS = ("header.json", "_journal/start.json")
_SAMPLE = re.compile(
    r"(samples/.*_epoch_\d+)(?:\.json|/sample\.json|/(metadata)\.json|/events/(\d+)\.json)", re.S
)


def _member(archive: ZipFile, name: str) -> Any:
    try:
        return parse_value(archives.read_member(archive, archive.getinfo(name)))
    except BadRecordError as error:
        raise BadRecordError(f"{name[:200]}: {error}") from None


class InspectEval(BinaryReader):
    format = "an Inspect log"
    why_empty = NO_SAMPLES
    magic = archives.MAGIC

    @classmethod
    def recognizes(cls, file: BinaryIO) -> bool:
        return not set(_HEADERS).isdisjoint(archives.member_names(file))

    def read(self, file: BinaryIO) -> Iterator[Translated]:
        archive = archives.open_zip(file, self.source)
        # A sample that ran again is there twice, and `getinfo` gives the last.
        names = dict.fromkeys(archive.namelist())
        parts: dict[str, list[re.Match[str]]] = defaultdict(list)
        for found in filter(None, map(_SAMPLE.fullmatch, names)):
            parts[found[1]].append(found)
        header = _member(archive, next(name for name in _HEADERS if name in names))
        samples = Samples(header, self.source, len(parts))
        for members in parts.values():
            yield from guarded(self, self._sample, archive, members, samples)
        yield from samples.finish()

    def _sample(
        self, archive: ZipFile, members: list[re.Match[str]], samples: Samples
    ) -> Iterator[Translated]:
        if sum(archive.getinfo(member[0]).file_size for member in members) > MAX_DOCUMENT_BYTES:
            raise BadRecordError(f"{members[0][1][:200]}: too large: over {MAX_DOCUMENT_BYTES:,} bytes")
        sample, tool_events = dict[str, Any](), list[Any]()
        for member in sorted(members, key=lambda member: (int(member[3] or -1), bool(member[2]))):
            part = _member(archive, member[0])
            if member[3]:
                tool_events += [event for event in part if event.get("event") == "tool"]
            else:
                sample |= {"metadata": part} if member[2] else part
        yield from samples.take(sample | {"events": tool_events} if tool_events else sample)


READER = InspectEval
