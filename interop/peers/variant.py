"""Parquet's variant encoding: decoded, so that two encodings of one value compare equal, and encoded for input."""

import struct
from itertools import accumulate
from typing import Any

INTEGER_WIDTHS = {3: 1, 4: 2, 5: 4, 6: 8}
DECIMAL_WIDTHS = {8: 4, 9: 8, 10: 16}
OTHER_TYPES = {
    11: ("date", 4),
    12: ("timestamptz", 8),
    13: ("timestamp", 8),
    17: ("time", 8),
    18: ("timestamptz_ns", 8),
    19: ("timestamp_ns", 8),
    20: ("uuid", 16),
}


def decode_variant(metadata: bytes, value: bytes) -> tuple[str, Any]:
    """A kind and its content, as in `peers.values`."""
    width = (metadata[0] >> 6) + 1
    count = _unsigned(metadata, 1, width)
    text = metadata[1 + (count + 2) * width :]
    offsets = [_unsigned(metadata, 1 + (index + 1) * width, width) for index in range(count + 1)]
    return _decode(value, [text[start:end].decode() for start, end in zip(offsets, offsets[1:], strict=False)])


def _decode(data: bytes, keys: list[str]) -> tuple[str, Any]:
    basic_type, header, body = data[0] & 3, data[0] >> 2, data[1:]
    if basic_type == 0:
        return _primitive(header, body)
    if basic_type == 1:
        return "string", body[:header].decode()

    is_object = basic_type == 2
    offset_width = (header & 3) + 1
    key_width = (header >> 2 & 3) + 1 if is_object else 0
    count_width = 4 if header & (16 if is_object else 4) else 1
    count = _unsigned(body, 0, count_width)
    offsets_at = count_width + count * key_width
    contents = body[offsets_at + (count + 1) * offset_width :]
    starts = [_unsigned(body, offsets_at + index * offset_width, offset_width) for index in range(count)]
    items = [_decode(contents[start:], keys) for start in starts]
    if not is_object:
        return "list", tuple(items)
    names = [keys[_unsigned(body, count_width + index * key_width, key_width)] for index in range(count)]
    return "object", tuple(sorted(zip(names, items, strict=True)))


def _primitive(type_id: int, body: bytes) -> tuple[str, Any]:
    if type_id == 0:
        return "null", None
    if type_id in (1, 2):
        return "boolean", type_id == 1
    if type_id in INTEGER_WIDTHS:
        return "int", int.from_bytes(body[: INTEGER_WIDTHS[type_id]], "little", signed=True)
    if type_id in (7, 14):
        return "float", repr(struct.unpack_from("<d" if type_id == 7 else "<f", body)[0])
    if type_id in DECIMAL_WIDTHS:
        return "decimal", f"{int.from_bytes(body[1 : 1 + DECIMAL_WIDTHS[type_id]], 'little', signed=True)}e-{body[0]}"
    if type_id in (15, 16):
        content = body[4 : 4 + _unsigned(body, 0, 4)]
        return ("binary", content.hex()) if type_id == 15 else ("string", content.decode())
    name, width = OTHER_TYPES[type_id]
    return name, body[:width].hex()


def _unsigned(data: bytes, at: int, width: int) -> int:
    return int.from_bytes(data[at : at + width], "little")


def encode_variant(value: Any) -> dict[str, bytes]:
    """A value that JSON could hold. Every count and offset takes four bytes, which no writer would choose."""
    keys = sorted(set(_keys(value)))
    names = [key.encode() for key in keys]
    metadata = b"\xd1" + _words(len(names), *accumulate(map(len, names), initial=0)) + b"".join(names)
    return {"metadata": metadata, "value": _encode(value, keys)}


def _keys(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [*value, *_keys(list(value.values()))]
    return [key for item in value for key in _keys(item)] if isinstance(value, list) else []


def _encode(value: Any, keys: list[str]) -> bytes:
    match value:
        case None:
            return b"\x00"
        case bool():
            return b"\x04" if value else b"\x08"
        case int():
            return b"\x18" + struct.pack("<q", value)
        case float():
            return b"\x1c" + struct.pack("<d", value)
        case str():
            return b"\x40" + _words(len(value.encode())) + value.encode()
        case dict():
            head = b"\x7e" + _words(len(value), *map(keys.index, sorted(value)))
            items = [_encode(value[key], keys) for key in sorted(value)]
        case _:
            head = b"\x1f" + _words(len(value))
            items = [_encode(item, keys) for item in value]
    return head + _words(*accumulate(map(len, items), initial=0)) + b"".join(items)


def _words(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *numbers)
