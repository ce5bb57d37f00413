"""Host memory that a device can reach."""

from typing import Any

from ..memory.buffers import Buffer, host_buffer
from .driver import device_address_of


def pinned_array(value: Any, name: str) -> Buffer | None:
    """Page-locked host memory, at the address by which the device reaches it."""
    try:
        found = host_buffer(value, name, writable=False)
    except TypeError:
        return None
    address = device_address_of(found.address)
    if not address or not device_address_of(found.address + max(found.size - 1, 0)):
        return None
    found.address = address
    return found
