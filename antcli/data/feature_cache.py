"""Keeping what training reads again and again, as far as memory allows."""

from collections.abc import Callable, Hashable
from typing import Protocol

_BUDGET_BYTES = 2 << 30


class _Array(Protocol):
    @property
    def nbytes(self) -> int: ...


class FeatureCache[Key: Hashable, Array: _Array]:
    """The first arrays that are asked for stay in memory; the rest are read each time.

    An epoch asks for every array once, so making room by dropping old ones would gain nothing.
    """

    def __init__(self, read: Callable[[Key], Array], budget: int | None = None) -> None:
        self._read, self._room = read, budget or _BUDGET_BYTES
        self._arrays: dict[Key, Array] = {}

    def __getitem__(self, key: Key) -> Array:
        if (array := self._arrays.get(key)) is None:
            array = self._read(key)
            if array.nbytes <= self._room:
                self._arrays[key], self._room = array, self._room - array.nbytes
        return array
