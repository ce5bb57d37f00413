"""The life of one C handle.

Two relations order destruction. A *hold* says that the library keeps a pointer: closing what is
held takes effect when its last holder is gone. A *parent* contains its children: it lives while
they do, and closing it closes them first.
"""

from __future__ import annotations

import os
import sys
from _weakref import ref
from ctypes import c_void_p

from ..errors import Error
from .buffers import as_pointer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Hashable, Iterable
    from typing import Any

_OWNED: dict[tuple[str, int], ref[Resource]] = {}


def find_owner(tag: str, address: int) -> Resource | None:
    reference = _OWNED.get((tag, address))
    return reference() if reference else None


def consumed(value: Any, tag: str = "") -> None:
    """A call has destroyed `value` itself. `tag` says what an address is the address of."""
    resource = find_owner(tag, value) if type(value) is int else getattr(value, "_resource", None)
    if resource is not None:
        resource.forget()


class Resource:
    __slots__ = (
        *("tag", "address", "pointer", "owned", "release", "pid", "parent", "children", "gone"),
        *("kept", "holders", "layout", "escaped", "remembered", "__weakref__"),
    )

    def __init__(self, tag: str, address: int, release: Callable[[int], None] | None) -> None:
        self.tag, self.address = tag, address
        self.pointer: Any = as_pointer(address or None) or c_void_p()  # None once closed
        self.owned, self.gone = release is not None, False
        # A list, because pop() lets exactly one thread have it.
        self.release = [release] if release else []
        self.pid = os.getpid()
        self.parent: Resource | None = None
        self.children: dict[int, ref[Resource]] = {}
        self.kept: dict[Hashable, list[object]] = {}
        self.holders: list[None] = []
        self.layout: Any = None  # of the buffers that it describes, once the library has told
        self.escaped = release is None  # others have the address, and may change what it holds
        self.remembered: dict[str, object] = {}
        if release:
            _OWNED[tag, address] = ref(self)

    @property
    def owner(self) -> Resource:
        """The nearest resource, from this one up, that is ours to destroy; or else the topmost."""
        return self if self.owned or self.parent is None else self.parent.owner

    def place_within(self, parent: Resource | None) -> None:
        if parent is not None:
            self.parent = parent = parent.owner
            parent.children[id(self)] = ref(self)

    def keep(self, slot: Hashable, values: Iterable[object]) -> None:
        """Keep `values` alive, in place of what `slot` had."""
        owner = self.owner
        kept = [value.owner if isinstance(value, Resource) else value for value in values]
        kept = [value for value in kept if value is not owner]
        for value in kept:
            if isinstance(value, Resource):
                value.holders.append(None)
        before = owner.kept.get((self.address, slot), [])
        owner.kept[self.address, slot] = kept
        _let_go(before)

    def close(self) -> None:
        self.pointer = None
        if not self.holders:
            self.destroy()

    def destroy(self) -> None:
        self.pointer = None
        try:
            while self.children:
                if child := self.children.popitem()[1]():
                    _quietly(child.destroy)
            self._release()
        finally:
            self.forget()

    def _release(self) -> None:
        try:
            release = self.release.pop()
        except IndexError:
            return
        # Before the call, since another thread may get the same address the moment it returns.
        _OWNED.pop((self.tag, self.address), None)
        if self.pid == os.getpid() and not (self.parent and self.parent.gone):
            release(self.address)

    def disown(self) -> None:
        self.owned = False
        if self.release:
            self.release.clear()
            _OWNED.pop((self.tag, self.address), None)

    def forget(self) -> None:
        """Note that the C object no longer exists."""
        self.pointer, self.gone = None, True
        if self.release:
            self.disown()
        while self.children:
            if child := self.children.popitem()[1]():
                child.forget()
        while self.kept:
            _let_go(self.kept.popitem()[1])
        self.remembered.clear()
        parent, self.parent = self.parent, None
        if parent:
            parent.children.pop(id(self), None)

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not self.gone and not is_finalizing():
            _quietly(self.close)


def _quietly(action: Callable[[], None]) -> None:
    """After a fault on the GPU every destroy call fails, and nobody is there to be told."""
    try:
        action()
    except Error:
        pass


def _let_go(values: list[object]) -> None:
    for value in values:
        if isinstance(value, Resource):
            value.holders.pop()
            if value.pointer is None:
                _quietly(value.close)
