"""The base of handle and descriptor classes, and their conversion to arguments."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from ctypes import addressof, c_void_p
from functools import partial, reduce
from operator import index
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, TypeVar
from weakref import WeakValueDictionary

from .. import PACKAGE
from ..errors import full_name, wrong_class
from ..memory.blocks import block_of, kept_by
from ..memory.buffers import MOST_REMEMBERED, Buffer, Use, checked_address
from ..memory.pointers import Objects
from ..memory.resources import Claim, Release, Resource, find_owner, new_version, settle
from .assignments import NoNewAttributes

T = TypeVar("T")  # whatever the generated property says

_UNMADE = Resource("", 0, None)
_UNMADE.forget()
_EXPECTED_BACK: WeakValueDictionary[tuple[str, int], Object] = WeakValueDictionary()
_FOREIGN_EXPECTED_BACK: set[tuple[str, int]] = set()  # which outlive their wrappers
# What a library itself keeps, by key.
_KEPT_BY_LIBRARY: dict[object, object] = {}


class Object(NoNewAttributes):
    """A C handle that is destroyed exactly once: by `close()`, `with` or the collector."""

    __module__ = PACKAGE
    # CPython reads a slot quickly, but not an attribute that hides a default in the class.
    __slots__ = ("_resource", "__dict__", "__weakref__")

    # Whether `_check` and `_stage` need not be asked again while no argument has changed.
    _has_repeatable_checks = False
    _needs_context = False  # to be made

    if TYPE_CHECKING:
        _tag: ClassVar[str]  # classes with one tag wrap one C type
        _resource: Resource
    else:
        _tag = ""

        def __new__(cls, /, *arguments, **named):
            self = object.__new__(cls)
            self._resource = _UNMADE
            return self

    def __init__(self) -> None:
        raise TypeError(f"{type(self).__name__} objects come from the library's functions")

    @classmethod
    def _guard(cls, resource: Resource) -> None:
        """Say of an object that has just been made how it is to be released, and within what."""

    @classmethod
    def _owning(cls, address: int | None, claim: Claim, parent: object = None) -> Self:
        self = object.__new__(cls)
        self._resource = resource = Resource(cls._tag, address or 0, claim if address else None)
        if parent is not None:
            resource.place_within(_resource_of(parent))
        if address:
            cls._guard(resource)
        settle()
        return self

    @classmethod
    def _owning_once(cls, address: int | None, claim: Claim, parent: object = None) -> Self:
        """For a call that may hand back an object that is ours already, or was given to it."""
        known = _EXPECTED_BACK.get(key := (cls._tag, address or 0))
        known = None if known is None or known.closed else known
        if known is None and not find_owner(*key) and key not in _FOREIGN_EXPECTED_BACK:
            return cls._owning(address, claim, parent)
        claim.clear()
        _EXPECTED_BACK.pop(key, None)
        _FOREIGN_EXPECTED_BACK.discard(key)
        return cls._borrowed(address, known)

    @classmethod
    def _borrowed(cls, address: int | None, parent: object = None) -> Self:
        self = object.__new__(cls)
        self._resource = Resource(cls._tag, address or 0, None)
        if owner := find_owner(cls._tag, address or 0):
            owner.escape()  # it can now be changed through another object
        self._resource.place_within(owner or _resource_of(parent))
        return self

    @classmethod
    def borrow(cls, address: int | Object) -> Self:
        """Wrap a handle that something else owns. Closing the wrapper destroys nothing."""
        if isinstance(address, Object):
            return cls._borrowed(handle(address, "address", cls).value, address)
        return cls._borrowed(checked_address(index(address), "address"))

    def _adopt(
        self, created: Object, configure: Callable[..., object] | None = None, *arguments: object
    ) -> Self:
        """Take over a new handle, and destroy it if it cannot be configured."""
        self._resource = created._resource
        if configure is not None:
            try:
                configure(self, *arguments)
            except BaseException:
                self.close()
                raise
        return self

    def _assign(self, /, **properties: object) -> None:
        """Those that are not None. An object that one of them fails on is destroyed."""
        for name, value in properties.items():
            try:
                if value is not None:
                    setattr(self, name, value)
            except BaseException as error:
                self.close()
                error.add_note(f"in the argument {name}")
                raise

    def _placed(self, on_device: bool) -> Self:
        """Say where the buffers are that go with this handle."""
        self._resource.remembered["buffers on device"] = on_device
        return self

    @property
    def _is_described(self) -> bool:
        """Whether all that a check could learn of it holds for as long as its version does."""
        return not self._resource.escaped

    def _check(self, *others: Any) -> None:
        """For an object that carries arrays: check them against a call's other arguments."""

    def _uses(self, name: str, written: bool) -> Iterable[Use]:
        """The arrays that it carries into a call, once `_check` has passed."""
        return ()

    def _stage(self, found: Buffer, nbytes: Any, *others: Any) -> Any:
        """None leaves C the buffer. Otherwise it is other memory that this object keeps, or a
        function from the call's stream to a context manager that gives some. `nbytes` is what C
        uses of the buffer, if the spec says.
        """
        return None

    def _describe(self) -> tuple[str | None, int]:
        """For descriptors of buffers: the element type, and the number of bytes."""
        raise TypeError(f"a {type(self).__name__} describes no buffer")

    def _recall(self, name: str) -> T:  # type: ignore[type-var]
        """A parameter that the library has no getter for."""
        handle(self, "the object", type(self))
        if name not in self._resource.remembered:
            raise ValueError(f"{name} is unknown: it was not set through this object")
        return self._resource.remembered[name]  # type: ignore[return-value]

    @property
    def closed(self) -> bool:
        """Whether this object can no longer be used."""
        return self._resource.pointer is None

    def close(self) -> None:
        """Destroy the C object if it is ours, as soon as no other C object points at it."""
        self._resource.close()

    def __enter__(self) -> Self:
        handle(self, "the object", type(self))
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __int__(self) -> int:
        handle(self, "the object", type(self))
        self._resource.escape()
        return self._resource.address

    @property
    def _as_parameter_(self) -> c_void_p:
        return c_void_p(int(self))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Object):
            return NotImplemented
        ours, theirs = self._resource, other._resource
        same = (ours.tag, ours.address) == (theirs.tag, theirs.address)
        return ours is theirs or (same and not self.closed and not other.closed)

    def __hash__(self) -> int:
        return hash(self._resource.address)

    def __repr__(self) -> str:
        state = " closed" if self.closed else "" if self._resource.owned else " borrowed"
        summary = "" if self.closed else self._summary()
        where = f"{summary} at " if summary else ""
        return f"<{full_name(type(self))} {where}{self._resource.address:#x}{state}>"

    def _summary(self) -> str:
        """What tells it from others of its class, for its repr."""
        return ""

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled")


def _resource_of(value: object) -> Resource | None:
    return value._resource if isinstance(value, Object) else None


def handle(value: Any, name: str, cls: type[Object], also: type[Object] | None = None) -> Any:
    if type(value) is not cls:
        tag = getattr(value, "_tag", None) if not isinstance(value, type) else None
        if tag != cls._tag and (also is None or tag != also._tag):
            raise wrong_class(name, cls, type(value))
    pointer = value._resource.pointer
    if pointer is None:
        raise ValueError(f"{name} is a closed {type(value).__name__}")
    return pointer


def changing(value: Any, name: str, cls: type[Object]) -> Any:
    """A descriptor that the call may rewrite."""
    if type(value) is not cls or value._resource.pointer is None:
        handle(value, name, cls)
    resource = value._resource
    resource.change()
    resource.changed = True
    return resource.pointer


def setting(ask: Callable[..., T], value: Any, *keys: Any) -> T:
    """`ask(value, *keys)`, or its last answer if the object cannot have changed since."""
    resource = getattr(value, "_resource", None)
    if resource is None or resource.escaped:
        return ask(value, *keys)
    if (settings := resource.settings) is None:
        settings = resource.settings = {}
    key = (ask, *keys) if keys else ask
    if key not in settings:
        settings[key] = ask(value, *keys)
    return settings[key]  # type: ignore[no-any-return]


def setting_of(value: Any, name: str) -> Any:
    """The same for a property."""
    return setting(getattr, value, name)


def _description(value: Any) -> object:
    if isinstance(value, Object):
        return value._resource.version if value._is_described and not value.closed else object()
    if hasattr(value, "_cubind_fields"):
        return bytes(value)
    return value if isinstance(value, int | float) else type(value)


def answer(ask: Callable[..., T], holder: Any, *others: Any, **named: Any) -> T:
    """`ask(holder, *others)`, or its answer for the same numbers, records and unchanged objects."""
    if not isinstance(holder, Object) or holder._resource.escaped:
        return ask(holder, *others, **named)
    answers = setting(_no_answers, holder)
    if (key := (ask, *map(_description, (*others, *named.values())), *named)) not in answers:
        if len(answers) >= MOST_REMEMBERED:
            answers.clear()
        return answers.setdefault(key, ask(holder, *others, **named))  # type: ignore[no-any-return]
    return answers[key]  # type: ignore[no-any-return]


def _no_answers(holder: Object) -> dict[object, Any]:
    return {}


def with_owner(release: Callable[..., object], owner: Object) -> Release:
    """For a destroy function that takes the handle that its object is within."""
    return partial(release, owner._resource.address)


def destroy(value: Any, name: str, cls: type[Object], release: Release) -> None:
    """The body of a destroy function. An int is an address from outside, as memory can be."""
    if type(value) is int and hasattr(cls, "nbytes"):
        if owner := find_owner(cls._tag, checked_address(value, name)):
            owner.close()
        else:
            release(value, [release])
    elif getattr(value, "_tag", None) == cls._tag:
        value.close()
    else:
        raise wrong_class(name, cls, type(value))


def expect_back(value: Object) -> None:
    """A later call will hand this object back, and does not make it the caller's by that."""
    key = value._resource.tag, value._resource.address
    _EXPECTED_BACK[key] = value
    if not find_owner(*key):
        _FOREIGN_EXPECTED_BACK.add(key)


def hand_over(address: int | None, holder: Object) -> None:
    """The call has made the object at `address` a part of `holder`, which is of the same type."""
    if resource := find_owner(holder._resource.owner.tag, address or 0):
        share(holder, "parts", resource)
        resource.disown()
        resource.place_within(holder._resource)


def give_handles(record: Any, path: str, cls: type[Object], count: int, parent: Object) -> None:
    """From now on, the pointer at that path of fields reads as the objects that C has put there."""
    *outer, name = path.split(".")
    record = reduce(getattr, outer, record)
    at = addressof(record) + record._cubind_fields[name].offset
    if count and (address := c_void_p.from_address(at).value):
        made = Objects(cls._borrowed(e, parent) for e in (c_void_p * count).from_address(address))
        made._as_parameter_ = c_void_p(address)
        block_of(record).kept[at] = made


def holdings(value: Any) -> list[object]:
    """What has to stay alive for the library to go on using `value`."""
    if hasattr(value, "_cubind_block"):
        return [item for kept in kept_by(value).values() for item in holdings(kept)] + [value]
    if isinstance(value, list | tuple):
        return [item for each in value for item in holdings(each)]
    if isinstance(value, Buffer) and hasattr(value.holder, "_resource"):
        return holdings(value.holder)
    return [getattr(value, "_resource", value)]


def keep(holder: Any, slot: Any, value: object) -> None:
    if holder is None:  # only from the collector: `close()` is how a program takes it back
        _KEPT_BY_LIBRARY[slot] = value
    elif isinstance(holder, Object):
        holder._resource.keep(slot, holdings(value))
    else:  # an opaque record, in which the library has put an address
        block_of(holder).kept[addressof(holder)] = value


def share(holder: Object, slot: Any, source: Object | Resource) -> None:
    """`holder` has copied `source`, and with it the pointers that `source` kept."""
    resource = source if isinstance(source, Resource) else source._resource
    kept = list(resource.owner.kept.values())
    holder._resource.keep(slot, [item for items in kept for item in items])


def announce(holder: Any, *values: object) -> None:
    if holder is not None:
        holder._before(*values)


def tell(holder: Any, *values: object) -> None:
    if holder is not None:
        holder._after(*values)


def remember(target: Object, values: dict[str, object]) -> None:
    target._resource.remembered.update(values)
    target._resource.version = new_version()
