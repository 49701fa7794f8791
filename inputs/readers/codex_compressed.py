"""The `.jsonl.zst` files that Codex can make of its older sessions."""

import mmap
from collections.abc import Iterator
from typing import BinaryIO

import cramjam

from trackrecord.inputs.checking import parse
from trackrecord.inputs.lines import MAX_DOCUMENT_BYTES, most_unpacked
from trackrecord.inputs.readers import BadRecordError, BinaryReader, Translated
from trackrecord.inputs.readers.codex import Codex


class CompressedCodex(BinaryReader):
    format = "a Codex session in Zstandard"
    why_empty = Codex.why_empty
    magic = b"\x28\xb5\x2f\xfd"

    def read(self, file: BinaryIO) -> Iterator[Translated]:
        session, is_known = Codex(self.source), False
        for line in self._lines(file):
            try:
                record = parse(line, MAX_DOCUMENT_BYTES)
            except BadRecordError as error:
                if not is_known:
                    break
                yield error
                continue
            if not (is_known := is_known or Codex.recognizes(record)):
                break
            yield from session.take(record)
        if not is_known:
            raise self.source.not_events("it is in Zstandard and no Codex session; unpack it with `zstd -d`")
        yield from session.finish()

    def _lines(self, file: BinaryIO) -> Iterator[bytes]:
        packed = file.read(MAX_DOCUMENT_BYTES)
        limit = min(MAX_DOCUMENT_BYTES, most_unpacked(len(packed)))
        # The frame need not state its size, and a map takes memory only as it fills.
        with mmap.mmap(-1, limit) as text:
            try:
                size = cramjam.zstd.decompress_into(packed, text)
            except cramjam.DecompressionError:
                why = f"it is damaged, or unpacks to over {limit:,} bytes; unpack it with `zstd -d`"
                raise self.source.not_events(why) from None
            while text.tell() < size:
                end = text.find(b"\n", text.tell(), size)
                if line := text.read((size if end < 0 else end + 1) - text.tell()).strip():
                    yield line


READER = CompressedCodex
