"""What stands around a library's functions: its loader and its errors."""

from collections.abc import Collection, Iterator, Mapping

from .. import ir
from ..model.expressions import ZERO, Node, Variable
from ..model.functions import Check
from ..model.library import Failure, Loader
from ..resolve.findings import Fault, Finding, Misfit, Unbindable
from ..resolve.scope import Resolver, Scope
from ..resolve.source import Source
from ..resolve.tables import matching, unmatched
from ..spec.lines import Keys
from ..spec.validation import dotted
from .functions.all_functions import wrong_calls
from .functions.function import Bound


class _Expressions:
    def __init__(self, scope: Scope, bound: Mapping[str, Bound], *names: str) -> None:
        self.scope, self.bound, self.names = scope, bound, names
        self.findings: list[Finding] = []

    def __call__(self, text: str, keys: Keys) -> Node | None:
        """None if it needs something that this header lacks."""
        if not text:
            return None
        resolver = Resolver(self.scope, lambda n: Variable(n) if n in self.names else None)
        try:
            node = resolver(text, keys)
            if reason := wrong_calls(resolver.called, self.bound):
                raise Unbindable(reason)
        except Unbindable as reason:
            self.findings.append(Misfit(f"{dotted(keys)}: {reason}", keys))
            return None
        self.findings += resolver.faults
        return node


def build_loader(
    scope: Scope, bound: Mapping[str, Bound], file: str
) -> tuple[Loader, list[Finding]]:
    source, expression = scope.types.source, _Expressions(scope, bound)
    spec, version, findings = source.spec.library, source.header.version, expression.findings
    major = str(version[0]) if version else ""
    file = file or (spec.file or f"lib{source.name}.so").replace("{major}", major)
    if len(version) != len(spec.header_version):
        text = "a part of the header's version is no constant"
        findings.append(Misfit(text, ("library", "header_version")))
        version = ()
    for key, is_said, needed in (
        ("file", "{major}" in spec.file, "header_version"),
        ("loaded_version", spec.loaded_version, "header_version"),
        ("backward_compatible", spec.backward_compatible, "loaded_version"),
    ):
        if is_said and not getattr(spec, needed):
            findings.append(Fault(f"library.{key} needs library.{needed}", ("library", key)))
    loaded = expression(spec.loaded_version, ("library", "loaded_version"))
    facts = spec.backward_compatible, not (spec.pathfinder or source.spec.wheel)
    tables = {
        name: expression(text, ("dispatch", name)) or ZERO
        for name, text in source.spec.dispatch.items()
    }
    return Loader(file, spec.pathfinder, spec.install, version, loaded, *facts, tables), findings


def _check_status(source: Source) -> Iterator[Finding]:
    status, functions = source.spec.status, source.header.functions.values()
    returned = {ir.untagged(f.signature.result) for f in functions}
    is_returned = any(map(source.returns_status, functions))
    if status.type not in returned and not is_returned:
        yield source.unmatched(status.type, returned, ("status", "type"))
    elif status.field and not source.status_field:
        yield Misfit(f"{status.type} has no number called {status.field}", ("status", "field"))
    elif not is_returned:
        text = f"{status.type} cannot be a status, unless status.field names a number in it"
        yield Fault(text, ("status", "type"))


def build_failure(
    scope: Scope, bound: Mapping[str, Bound], checks: Collection[Check]
) -> tuple[Failure | None, list[Finding]]:
    source, expression = scope.types.source, _Expressions(scope, bound, "status")
    status, findings = source.spec.status, expression.findings
    has_others = any(not check.is_status for check in checks)
    if not status.type and not any(check.is_status for check in checks):
        said = (key for key, value in vars(status).items() if value)
        faults = [Fault(f"status.{key} needs status.type", ("status", key)) for key in said]
        return Failure(False, True, False, (), (), (), None) if has_others else None, [*faults]
    findings += _check_status(source) if status.type else ()
    for position, globs in enumerate(status.success):
        if not globs.lstrip("-").isdigit():
            findings += unmatched(source, globs, source.numbers, ("status", "success", position))
    remarks = [expression(text, ("status", "explain", i)) for i, text in enumerate(status.explain)]
    listed: dict[str, list[int]] = {"no_driver": [], "no_context": []}
    for key, values in listed.items():
        for position, globs in enumerate(getattr(status, key)):
            values += (value for _, value in matching(globs, source.values))
            findings += unmatched(source, globs, source.values, ("status", key, position))
    failure = Failure(
        True,
        has_others,
        "Status" in (scope.types.classes.get(key) for key in source.enums),
        tuple(filter(None, remarks)),
        tuple(listed["no_driver"]),
        tuple(listed["no_context"]),
        expression(status.clear, ("status", "clear")),
    )
    return failure, findings
