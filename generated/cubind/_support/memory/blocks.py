"""The memory under records and arrays: aligned, shared by views, and alive while any exists.

Freeing marks a block dead but leaves its bytes to the last view. That is why a stale view,
even NumPy's, can never reach memory that has been given to someone else.
"""

from __future__ import annotations

import ctypes
from ctypes import addressof, sizeof

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_Record: Any = ctypes.Structure
_Array: Any = ctypes.Array
# Not `cls.from_address`, which records replace with a checked version.
_record_at, _array_at = type(_Record).from_address, type(_Array).from_address
_NATIVE_ALIGNMENT = 16  # of CPython's allocator

SLOTS = ("_cubind_block", "_cubind_owner", "__weakref__")


# Memory that is not ours outlives its views, so what it points at stays until it is overwritten.
_KEPT_BY_FOREIGN_MEMORY: dict[int, object] = {}


class Block:
    __slots__ = ("alive", "end", "is_open", "kept")

    def __init__(self, end: int, foreign: bool = False, is_open: bool = False) -> None:
        self.alive = True
        self.is_open = is_open  # it may go on after `end`, and only C knows how far
        self.end = end  # the address that a flexible array member may reach
        # By the address of the pointer field.
        self.kept: dict[int, object] = _KEPT_BY_FOREIGN_MEMORY if foreign else {}


# What malloc and calloc gave out, by address, until it is freed.
_HEAP: dict[int, Any] = {}


def _open_block(end: int) -> Block:
    return Block(end, foreign=True, is_open=True)


def block_of(value: Any) -> Block:
    """The value's block. Raises ValueError if it is dead."""
    try:
        block: Block = value._cubind_block
    except AttributeError:  # made by ctypes itself, as `pointer.contents` is
        block = value._cubind_block = _open_block(addressof(value) + sizeof(value))
    if not block.alive:
        raise ValueError(f"this {type(value).__name__} was freed, or its stack frame has ended")
    return block


def place(cls: Any, address: int, block: Block, owner: object) -> Any:
    value = _record_at(cls, address) if issubclass(cls, _Record) else _array_at(cls, address)
    value._cubind_block, value._cubind_owner = block, owner
    return value


def allocate(cls: Any, alignment: int) -> Any:
    """An instance of a record or array class that is zero, but for its preset fields."""
    size = sizeof(cls)
    if alignment <= _NATIVE_ALIGNMENT:
        value = (_Record if issubclass(cls, _Record) else _Array).__new__(cls)
        value._cubind_block = Block((address := addressof(value)) + size)
    if alignment > _NATIVE_ALIGNMENT or address % alignment:
        storage = (ctypes.c_char * (size + alignment))()
        address = -(-addressof(storage) // alignment) * alignment
        value = place(cls, address, Block(address + size), storage)
    if cls._cubind_preset:
        ctypes.memmove(address, cls._cubind_preset, len(cls._cubind_preset))
    return value


def view(cls: Any, owner: Any, offset: int) -> Any:
    return place(cls, addressof(owner) + offset, block_of(owner), owner)


def view_at(cls: Any, address: int, holder: Any) -> Any:
    """A view that shares the block of `holder`, or of the allocation that `address` is in."""
    holder = getattr(holder, "_obj", holder)  # of `byref`
    known = holder if hasattr(holder, "_cubind_block") else None
    if known is None or not addressof(known) <= address <= known._cubind_block.end:
        around = (v for at, v in list(_HEAP.items()) if at <= address < at + sizeof(v))
        known = _HEAP.get(address)
        known = next(around, None) if known is None else known
    if known is None:
        return place(cls, address, _open_block(address + sizeof(cls)), holder)
    if address + sizeof(cls) > block_of(known).end:
        raise ValueError(f"{cls.__name__} does not fit in the memory at {address:#x}")
    return view(cls, known, address - addressof(known))


def copy_into(target: Any, offset: int, source: Any) -> None:
    """Copy all of `source`, along with what its pointer fields keep alive."""
    to, start, size = addressof(target) + offset, addressof(source), sizeof(source)
    kept = block_of(target).kept
    moved = {to + at - start: item for at, item in kept_by(source).items()}
    ctypes.memmove(to, start, size)
    if len(kept) < size:
        stale = [at for at in list(kept) if to <= at < to + size]
    else:
        stale = [at for at in range(to, to + size) if at in kept]
    for at in stale:
        del kept[at]
    kept.update(moved)


def kept_by(value: Any) -> dict[int, object]:
    kept, start, size = block_of(value).kept, addressof(value), sizeof(value)
    if len(kept) < size:
        return {at: item for at, item in list(kept.items()) if start <= at < start + size}
    return {at: kept[at] for at in range(start, start + size) if at in kept}


def keep_for_c(held: dict[int, object]) -> None:
    """Keep what the pointers at these addresses, in memory that is not ours, point at."""
    _KEPT_BY_FOREIGN_MEMORY.update(held)


def duplicate(value: Any, alignment: int) -> Any:
    copy = allocate(type(value), alignment)
    copy_into(copy, 0, value)
    getattr(copy, "__dict__", {}).update(getattr(value, "__dict__", {}))  # of a user's subclass
    return copy


def to_heap(value: Any) -> Any:
    return _HEAP.setdefault(addressof(value), value)


def release(value: Any) -> None:
    block = value._cubind_block
    block.alive = False
    block.kept.clear()


def free(value: object) -> None:
    """Free what `malloc` or `calloc` returned. Freeing it again does nothing."""
    block = getattr(value, "_cubind_block", None)
    if block is not None and not block.alive:
        return
    record: Any = value
    root = _HEAP.get(addressof(record))
    if root is None or sizeof(root) != sizeof(record):
        raise ValueError(f"this {type(value).__name__} did not come from malloc or calloc")
    del _HEAP[addressof(record)]
    release(root)
