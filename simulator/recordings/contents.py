"""What a file holds, by its first bytes. Names can mislead, and raw samples have no signature."""

from __future__ import annotations

import codecs
import re
import struct
import zlib
from pathlib import Path

HEAD_BYTES = 2**16
GZIP = b"\x1f\x8b\x08"
SDRIQ_HEADER = struct.Struct("<IQQIII")
"""The rate, the centre, the time, the bits of a sample, padding, and the CRC-32 of all those."""

_CONTAINERS = {
    "wav": rb"(RIFF|RIFX|RF64)....WAVE",
    "npy": rb"\x93NUMPY",
    "mat": rb"MATLAB \d\.\d MAT-file",
}
_UNPACK = "unpack it first"
_CONVERT = "save its samples as .npy, .wav or SigMF"
_UNREADABLE = {
    re.escape(GZIP) + rb"[\0-\x1f]": f"it is compressed with gzip, and is no power log: {_UNPACK}",
    rb"\xfd7zXZ\0|BZh\d1AY&SY|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18": f"it is compressed: {_UNPACK}",
    rb"PK\x03\x04.*(\[Content_Types\]|xl/|opendocument)": "it is a workbook: save it as CSV",
    rb"PK\x03\x04|7z\xbc\xaf|Rar!|.{257}ustar": f"it is an archive: {_UNPACK}",
    rb"\x89HDF\r\n|CDF[\x01\x02]|SIMPLE  =|PAR1": f"it is a data set of another kind: {_CONVERT}",
    rb"BLUE(EEEI|IEEE)|ZIQ_": f"its header is of a kind that is not read: {_CONVERT}",
    rb"fLaC|OggS|ID3[\x02-\x04]\0|riff\x2e\x91|caff|FORM....AIF": f"it is audio: {_CONVERT}",
    rb"\x80[\x04\x05]\x95.{4}\0{4}|\x80[\x02\x03]cnumpy": f"it is a pickle: {_CONVERT}",
    rb"\x89PNG|\xff\xd8\xff.{3}(JFIF|Exif)|GIF8[79]a|%PDF-|\xd0\xcf\x11\xe0": (
        "it is a picture or a document, and holds no samples"
    ),
}


def head_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(HEAD_BYTES)


def container(head: bytes) -> str | None:
    """The usual extension of a file that begins so, if it is of a kind that states its format."""
    for extension, signature in _CONTAINERS.items():
        if re.match(signature, head, re.DOTALL):
            return extension
    checked = SDRIQ_HEADER.size - 4
    if len(head) > checked and head[checked:].startswith(_crc(head[:checked])):
        return "sdriq"
    return None


def _crc(content: bytes) -> bytes:
    return struct.pack("<I", zlib.crc32(content))


def require_raw(head: bytes) -> None:
    """Refuse a file that would give nonsense if its bytes were taken as samples."""
    for signature, cause in _UNREADABLE.items():
        if re.match(signature, head, re.DOTALL):
            raise ValueError(cause)
    if _is_hackrf_binary(head):
        raise ValueError("it is hackrf_sweep's binary output, which has no times: leave out -B")
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and is_text(
        head[2:].replace(b"\0", b"")
    ):
        raise ValueError("it is text in UTF-16. If it is a power log, save it as UTF-8")
    if is_text(head):
        raise ValueError(
            "it is text, but no power log: a log's columns are the date, the time, Hz low, "
            "Hz high, Hz step, samples and the levels. Give other numbers to recordings.from_array"
        )


def is_text(head: bytes) -> bool:
    """Samples hold control characters, or bytes above 127 half of the time."""
    head = head.rstrip(b"\0\x1a") if b"\n" in head else head
    if re.search(rb"[\0-\x08\x0e-\x19]", head) or not re.search(rb"[\n\r,; ]", head):
        return False
    return len(head.decode("ascii", "ignore")) > 0.7 * len(head)


def _is_hackrf_binary(head: bytes) -> bool:
    """Each record begins with its length and the edges of 5 MHz."""
    record = struct.Struct("<IQQ")
    if len(head) < record.size:
        return False
    length, low_hz, high_hz = record.unpack_from(head)
    return high_hz - low_hz == 5_000_000 and low_hz < 10**10 and length % 4 == 0
