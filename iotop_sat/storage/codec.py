"""Converts named tuples to JSON values and back, and validates the values against the type annotations.

A field may be an int, float, str, bool, Literal, Optional, tuple, dict with str keys, or another named tuple. Numbers
must be finite and, except in _SIGNED_FIELDS, not negative. Unknown keys are ignored, so that a format can gain keys. A
named tuple can define an `is_sound` property to reject values that have the right types but are impossible.
"""

from __future__ import annotations

import functools
import itertools
import typing
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar, Union

from iotop_sat.data.published import published_name

T = TypeVar("T")
Decoder = Callable[[Any], Any]

_NUMBER_LIMIT = 1 << 64
_SIGNED_FIELDS = {"utc_offset_s": 86_400}  # fields that may be negative, each with the limit on its magnitude


def encode(value: object) -> Any:
    """Convert a value to its JSON form, leaving out the fields that have their default values."""
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if not isinstance(value, tuple):
        return value
    fields = getattr(value, "_fields", None)
    if fields is None:
        return [encode(item) for item in value]
    defaults = value._field_defaults  # type: ignore[attr-defined]
    pairs = zip(fields, value)
    return {
        published_name(name): encode(item) for name, item in pairs if name not in defaults or defaults[name] != item
    }


def decode(kind: type[T], value: object) -> T:
    """Convert a JSON value to the type `kind`. Raise ValueError if the value does not match that type."""
    result: T = _decoder(kind)(value)  # type: ignore[arg-type]
    return result


def _checked(is_valid: Callable[[Any], bool], expected: object) -> Decoder:
    def check(value: object) -> object:
        if not is_valid(value):
            raise ValueError(f"not {expected}")
        return value

    return check


@functools.cache
def _decoder(kind: Any) -> Decoder:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is Union:  # Optional is the only union that is stored
        inner = _decoder(arguments[0])
        return lambda value: None if value is None else inner(value)
    if origin is Literal:
        return _checked(lambda value: value in arguments, arguments)
    if kind == tuple[tuple[int, int], ...]:
        return _decode_pairs
    if origin is tuple:
        return _tuple_decoder(arguments)
    if origin is dict:
        return _dict_decoder(arguments[1])
    if kind in (int, float):
        return _checked(lambda value: type(value) in (int, kind) and 0 <= value < _NUMBER_LIMIT, "a number")
    if kind in (str, bool):
        return _checked(lambda value: type(value) is kind, kind)
    return _record_decoder(kind)


def _decode_pairs(value: object) -> tuple[tuple[int, ...], ...]:
    """Decode a histogram's buckets in bulk, because they are most of a traced recording."""
    if not isinstance(value, list) or not set(map(type, value)) <= {list} or not set(map(len, value)) <= {2}:
        raise ValueError("not a list of pairs")
    numbers = [0, *itertools.chain.from_iterable(value)]
    if set(map(type, numbers)) != {int} or min(numbers) < 0 or max(numbers) >= _NUMBER_LIMIT:
        raise ValueError("not a number")
    return tuple(map(tuple, value))


def _tuple_decoder(arguments: tuple[Any, ...]) -> Decoder:
    repeats = arguments[-1] is Ellipsis
    decoders = [_decoder(argument) for argument in arguments if argument is not Ellipsis]

    def decode_tuple(value: object) -> tuple[object, ...]:
        if not isinstance(value, list) or not (repeats or len(value) == len(decoders)):
            raise ValueError("not a list of the right length")
        if repeats:
            return tuple(map(decoders[0], value))
        return tuple(decoder(item) for decoder, item in zip(decoders, value))

    return decode_tuple


def _dict_decoder(kind: Any) -> Decoder:
    decoder = _decoder(kind)

    def decode_dict(value: object) -> dict[str, object]:
        if not isinstance(value, dict):
            raise ValueError("not an object")
        return {key: decoder(item) for key, item in value.items()}

    return decode_dict


def _record_decoder(kind: Any) -> Decoder:
    decoders = {name: _decoder(hint) for name, hint in typing.get_type_hints(kind).items()}
    for name, limit in _SIGNED_FIELDS.items():
        if name in decoders:
            decoders[name] = _checked(functools.partial(_is_within, limit), name)
    fields = {published_name(name): name for name in decoders}
    required = {key for key, name in fields.items() if name not in kind._field_defaults}

    def decode_record(value: object) -> object:
        if not isinstance(value, dict) or not required <= value.keys():
            raise ValueError(f"not a {kind.__name__}")
        record = kind(**{name: decoders[name](value[key]) for key, name in fields.items() if key in value})
        if not getattr(record, "is_sound", True):
            raise ValueError(f"not a possible {kind.__name__}")
        return record

    return decode_record


def _is_within(limit: int, value: object) -> bool:
    return value is None or (type(value) is int and abs(value) < limit)
