"""Signs of a cut-off file that FFmpeg passes over in silence."""

from pathlib import Path
from typing import BinaryIO

_TRANSPORT_PACKET_SIZES = (188, 192, 204)


def ends_mid_structure(path: Path, format_name: str) -> bool:
    """For the formats that may state no duration, so that only their last bytes can tell."""
    size = path.stat().st_size
    if format_name == "mpegts":
        return all(size % packet for packet in _TRANSPORT_PACKET_SIZES)
    if "matroska" in format_name:
        with path.open("rb") as file:
            return _last_element_end(file, size) > size
    return False


def _last_element_end(file: BinaryIO, size: int) -> int:
    """Steps over each Matroska element of known length, and into the others."""
    position = 0
    while position < size:
        file.seek(position)
        head = file.read(12).ljust(12, b"\x80")
        id_width = 9 - head[0].bit_length()
        if id_width > 4 or not head[id_width]:  # padding, not an element
            return size
        width = 9 - head[id_width].bit_length()
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(head[id_width : id_width + width]) & unknown
        position += id_width + width + (0 if length == unknown else length)
    return position
