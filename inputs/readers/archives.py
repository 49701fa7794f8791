"""Opens a zip archive only if it cannot be a bomb, and reads its members, those in Zstandard too."""

import struct
import zlib
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import cramjam

from trackrecord.inputs.lines import MAX_DOCUMENT_BYTES, MAX_UNZIPPED_RATIO, most_unpacked
from trackrecord.inputs.readers import BadRecordError, Source

MAGIC = b"PK\x03\x04"
MAX_DIRECTORY_BYTES = 16 * 1_048_576
"""About 200,000 members. The directory is held in memory, in ten times its size."""
_ZSTANDARD = 93
_LOCAL_HEADER = struct.Struct("<26xHH")


class _Bounded:
    """`ZipFile` takes the whole directory in one read, and a member a piece at a time."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.is_open = file, False
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable

    def read(self, size: int = -1, /) -> bytes:
        if size > MAX_DIRECTORY_BYTES and not self.is_open:
            raise BadZipFile(f"its list of members is over {MAX_DIRECTORY_BYTES:,} bytes")
        return self._file.read(size)


def _opened(file: BinaryIO) -> ZipFile:
    archive = ZipFile(bounded := _Bounded(file))
    bounded.is_open = True
    return archive


def member_names(file: BinaryIO) -> list[str]:
    """For `recognizes`. Raises `BadZipFile`, which the caller of that reports."""
    return _opened(file).namelist()


def open_zip(file: BinaryIO, source: Source) -> ZipFile:
    """Judges by the sizes that the directory states: `ZipFile` gives no more of a member than that."""
    archive = _opened(file)
    members = archive.infolist()
    if sum(each.file_size for each in members) > most_unpacked(file.seek(0, 2)):
        raise source.unusable(f"it unzips to over {MAX_UNZIPPED_RATIO} times its size, as a zip bomb does")
    # `ZipFile` unpacks bzip2 and LZMA without a bound.
    if any(each.compress_type not in (ZIP_STORED, ZIP_DEFLATED, _ZSTANDARD) for each in members):
        raise source.unusable("it is zipped other than by Deflate or Zstandard")
    return archive


def read_member(archive: ZipFile, member: ZipInfo) -> bytes:
    """Raises `BadRecordError` for one that is damaged or too large."""
    if max(member.file_size, member.compress_size) > MAX_DOCUMENT_BYTES:
        raise BadRecordError(f"too large: over {MAX_DOCUMENT_BYTES:,} bytes")
    try:
        if member.compress_type == _ZSTANDARD:
            return _from_zstandard(archive, member)
        with archive.open(member) as opened:
            # With no size, it would unpack all that is there before it cuts that to the stated size.
            return opened.read(member.file_size + 1)
    except (
        BadZipFile,
        EOFError,
        RuntimeError,
        struct.error,
        zlib.error,
        cramjam.DecompressionError,
    ) as error:
        raise BadRecordError(f"cannot be unzipped: {error}") from None


def _from_zstandard(archive: ZipFile, member: ZipInfo) -> bytes:
    """`ZipFile` reads it only from Python 3.14 on."""
    assert archive.fp is not None
    archive.fp.seek(member.header_offset)
    archive.fp.seek(sum(_LOCAL_HEADER.unpack(archive.fp.read(_LOCAL_HEADER.size))), 1)
    data = bytearray(member.file_size)
    cramjam.zstd.decompress_into(archive.fp.read(member.compress_size), data)
    if zlib.crc32(data) != member.CRC:
        raise BadZipFile("its checksum is wrong")
    return bytes(data)
