"""Finds and accesses the current user's saved baselines. Everything here can block, so call it in a child process."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeVar

from iotop_sat.base.errors import IosatError
from iotop_sat.data.events import BaselinesSet
from iotop_sat.storage.baselines import BaselineStore, SavedDevice, merged
from iotop_sat.storage.ownership import home_of, sudo_uid

T = TypeVar("T")
_PATH_IN_HOME = ".local/state/iosat"


def state_folders() -> list[str]:
    """Return the state directories. Under sudo there are two: root's and the invoking user's."""
    base = os.environ.get("XDG_STATE_HOME", "")
    if os.path.isabs(base):
        return [os.path.join(base, "iosat")]
    uid = sudo_uid()
    sudo_home = home_of(uid) if uid else None
    homes = [os.path.expanduser("~"), *([sudo_home] if sudo_home and os.path.isdir(sudo_home) else [])]
    return list(dict.fromkeys(os.path.normpath(os.path.join(home, _PATH_IN_HOME)) for home in homes))


def saved_for(identities: Sequence[str], saved: Mapping[str, SavedDevice]) -> SavedDevice | None:
    return next((saved[identity] for identity in identities if identity in saved), None)


def _merged_by_age(one: SavedDevice, other: SavedDevice) -> SavedDevice:
    """Merge two entries for one device, preferring the newer baselines.

    A capacity has no timestamp, so it is taken from the entry that has the newest baseline.
    """
    older, newer = sorted(
        (one, other), key=lambda saved: max((each.taken_s or 0 for each in saved.baselines), default=0)
    )
    by_age = sorted((*one.baselines, *other.baselines), key=lambda baseline: baseline.taken_s or 0)
    both = one._replace(baselines=tuple(by_age), capacity=newer.capacity or older.capacity)
    return merged(SavedDevice(one.identity, one.name), both)


class StateDirs:
    """Combines the user's baseline stores. A failure in one store is only a warning as long as another works."""

    def __init__(self) -> None:
        self._stores = [BaselineStore(folder) for folder in state_folders()]
        self._failures: list[str] = []

    @property
    def warnings(self) -> list[str]:
        return [*self._failures, *(store.warning for store in self._stores if store.warning)]

    @property
    def has_visible_file(self) -> bool:
        """Return whether any store's file exists and is visible to this user."""
        return any(os.path.exists(store.path) for store in self._stores)

    def load(self) -> dict[str, SavedDevice]:
        found: dict[str, SavedDevice] = {}
        for saved in self._for_each_store(BaselineStore.load):
            found |= {key: _merged_by_age(found[key], each) if key in found else each for key, each in saved.items()}
        return found

    def save(self, identities: Sequence[str], new: BaselinesSet) -> None:
        self._for_each_store(lambda store: store.save(identities, new))

    def clear(self, identities: Collection[str] | None) -> int:
        return len(set[str]().union(*self._for_each_store(lambda store: store.clear(identities))))

    def _for_each_store(self, operation: Callable[[BaselineStore], T]) -> list[T]:
        results, failures = [], []
        for store in self._stores:
            try:
                results.append(operation(store))
            except IosatError as error:
                failures.append(error)
        if not results:
            raise failures[0]
        self._failures += [str(error) for error in failures if str(error) not in self._failures]
        return results
