"""TFRecord files: each record is a length, its checksum, a payload and its checksum."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import google_crc32c

MAX_RECORD_BYTES = 256 << 20
_HEADER, _FOOTER = struct.Struct("<QI"), struct.Struct("<I")
HEADER_BYTES = _HEADER.size


class BrokenRecordError(Exception):
    """The file cannot be followed beyond this byte."""

    def __init__(self, cause: str, offset: int) -> None:
        self.cause, self.offset = cause, offset


def checksum(data: bytes) -> int:
    """CRC-32C, rotated and offset as the format asks."""
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


@dataclass(frozen=True)
class Record:
    offset: int
    """Of the payload."""
    length: int

    def read(self, stream: BinaryIO) -> bytes | None:
        """The payload, or None if its checksum fails."""
        stream.seek(self.offset)
        payload = stream.read(self.length)
        return payload if _FOOTER.pack(checksum(payload)) == stream.read(_FOOTER.size) else None


def records(stream: BinaryIO) -> Iterator[Record]:
    """Reads the headers alone."""
    offset, size = 0, stream.seek(0, 2)
    while offset < size:
        stream.seek(offset)
        header = stream.read(HEADER_BYTES)
        if len(header) < HEADER_BYTES:
            raise BrokenRecordError("is cut short within a record", offset)
        length, expected = _HEADER.unpack(header)
        if checksum(header[:8]) != expected:
            raise BrokenRecordError(
                "has a damaged record header" if offset else "is not an uncompressed TFRecord", offset
            )
        if length > MAX_RECORD_BYTES:
            raise BrokenRecordError(f"has a record over the limit of {MAX_RECORD_BYTES >> 20} MiB", offset)
        end = offset + HEADER_BYTES + length + _FOOTER.size
        if end > size:
            raise BrokenRecordError("is cut short within a record", offset)
        yield Record(offset + HEADER_BYTES, length)
        offset = end
