"""What stands around a library's functions: its loader and its errors."""

from collections.abc import Mapping

from .. import ir
from ..model.expressions import Node, Variable
from ..model.library import Failure, Loader
from ..spec.file import dotted
from ..spec.lines import Keys
from .bind.function import Bound
from .expressions import Resolver, Scope
from .findings import Fault, Finding, Misfit, Unbindable
from .functions import wrong_calls
from .tables import matching, unmatched


class _Expressions:
    def __init__(self, scope: Scope, bound: Mapping[str, Bound], *names: str) -> None:
        self.scope, self.bound, self.names = scope, bound, names
        self.findings: list[Finding] = []

    def __call__(self, text: str, keys: Keys) -> Node | None:
        """None if it needs something that this header lacks."""
        if not text:
            return None
        resolver = Resolver(self.scope, lambda n, _: Variable(n) if n in self.names else None)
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
    loader = Loader(file, spec.pathfinder, spec.install, version, loaded, spec.backward_compatible)
    return loader, findings


def build_failure(scope: Scope, bound: Mapping[str, Bound]) -> tuple[Failure | None, list[Finding]]:
    source, expression = scope.types.source, _Expressions(scope, bound, "status")
    status, findings = source.spec.status, expression.findings
    if not status.type:
        said = (key for key in ("explain", "no_driver", "clear") if getattr(status, key))
        return None, [Fault(f"status.{key} needs status.type", ("status", key)) for key in said]
    functions = source.header.functions.values()
    returned = {ir.spell(function.signature.result) for function in functions}
    if returned.isdisjoint({status.type, f"enum {status.type}"}):
        findings.append(source.unmatched(status.type, returned, ("status", "type")))
    elif not any(map(source.returns_status, functions)):
        text = f"{status.type} cannot be a status, since it is no number, enum or pointer"
        findings.append(Fault(text, ("status", "type")))
    remarks = [expression(text, ("status", "explain", i)) for i, text in enumerate(status.explain)]
    no_driver: list[int] = []
    for position, globs in enumerate(status.no_driver):
        no_driver += (value for _, value in matching(globs, source.values))
        findings += unmatched(source, globs, source.values, ("status", "no_driver", position))
    failure = Failure(
        "Status" in (scope.types.classes.get(key) for key in source.enums),
        tuple(filter(None, remarks)),
        tuple(no_driver),
        expression(status.clear, ("status", "clear")),
    )
    return failure, findings
