"""Tell from the headers in a packet of H.264 or HEVC whether other frames can depend on it."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import av

_H264_SLICE, _H264_IDR, _H264_SEI = 1, 5, 6
_H264_LASTING = {7, 8, 10, 11}  # parameter sets, and the ends of a sequence and of the stream
_H264_IDLE = {9, 12}  # delimiters and filler
_HEVC_IDR = {19, 20}
_HEVC_LEAVES = {0, 2, 4, 6, 8}  # slices that no frame of the same temporal layer refers to
_HEVC_SLICES = {*range(10), *_HEVC_IDR, 21}
_HEVC_LASTING, _HEVC_IDLE, _HEVC_SEI = {32, 33, 34}, {35, 38}, {39, 40}


class IrregularStreamError(Exception):
    """The stream is damaged or unusual, so only decoding all of it gives the right frames."""


class Role(NamedTuple):
    is_idr: bool  # No later packet refers to a frame before this one.
    is_reference: bool  # of frames in its own temporal layer
    layer: int  # Frames of a higher layer may refer to any frame.
    is_lasting: bool  # It sets something in the decoder that may outlast the next IDR frame.


def role_reader(stream: av.VideoStream) -> Callable[[av.Packet[Any]], Role]:
    """Return the function that gives the role of each of the packets of `stream`."""
    codec, header = stream.cctx.name, stream.cctx.extradata or b""
    if codec not in _CODECS:
        raise IrregularStreamError
    role, place = _CODECS[codec]
    if len(header) <= place or header[0] != 1:  # Start codes, not lengths, divide its units.
        raise IrregularStreamError
    return lambda packet: role([*_heads(packet, (header[place] & 3) + 1)])


def _heads(packet: av.Packet[Any], width: int) -> Iterator[tuple[int, int]]:
    """Yield the first two bytes of each unit. `width` bytes before a unit give its length."""
    content, position = memoryview(packet), 0
    while position < len(content):
        start = position + width
        position = start + int.from_bytes(content[position:start])
        if not start < position <= len(content):
            raise IrregularStreamError
        yield content[start], content[min(start + 1, position - 1)]


def _h264(heads: list[tuple[int, int]]) -> Role:
    kinds, slices = {first & 0x9F for first, _ in heads}, {_H264_SLICE, _H264_IDR}
    if len(kinds & slices) != 1 or kinds - slices - _H264_LASTING - _H264_IDLE - {_H264_SEI}:
        raise IrregularStreamError
    is_idr = _H264_IDR in kinds
    is_reference = any(first & 0x60 for first, _ in heads if first & 0x1F in slices)
    return Role(
        is_idr, is_reference, 0, bool(kinds & _H264_LASTING or (is_idr and _H264_SEI in kinds))
    )


def _hevc(heads: list[tuple[int, int]]) -> Role:
    kinds = {first >> 1 for first, _ in heads}
    slices, others = kinds & _HEVC_SLICES, kinds - _HEVC_SLICES
    has_more_views = any(first & 1 or second >> 3 for first, second in heads)
    if len(slices) != 1 or others - _HEVC_LASTING - _HEVC_IDLE - _HEVC_SEI or has_more_views:
        raise IrregularStreamError
    is_idr, layer = slices <= _HEVC_IDR, max(second for _, second in heads)
    is_lasting = bool(kinds & _HEVC_LASTING or (is_idr and kinds & _HEVC_SEI))
    return Role(is_idr, not slices <= _HEVC_LEAVES, layer, is_lasting)


# Each codec's reader, and the byte of its stream header that gives the width of a unit's length.
_CODECS = {"h264": (_h264, 4), "hevc": (_hevc, 21)}
