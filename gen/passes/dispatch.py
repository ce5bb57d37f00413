"""Makes functions of the pointers in a record that the spec names under [dispatch]."""

from dataclasses import replace

from .. import ir
from ..spec.file import SpecFile
from ..spec.schema import Spec


def _record(header: ir.Header, name: str) -> ir.Record | None:
    typedef = header.typedefs.get(name)
    key = getattr(ir.resolve(typedef.type), "key", "") if typedef else f"struct {name}"
    return header.records.get(key)


def with_dispatched(header: ir.Header, spec: Spec, file: SpecFile) -> ir.Header:
    """Each has its field's name. If that is taken, the record's name comes before it."""
    functions = dict(header.functions)
    for name in spec.dispatch:
        record, count = _record(header, name), len(functions)
        for field in record.fields if record else ():
            if record and isinstance(
                target := ir.resolve(ir.pointee(field.type) or field.type), ir.Signature
            ):
                own = f"{name}_{field.name}" if field.name in functions else field.name
                place = f"{name}+{field.offset}"
                functions[own] = ir.Function(own, record.location, target, place, home="field")
        if len(functions) == count:
            raise file.error(f"{name} is no record with pointers to functions", "dispatch", name)
    return replace(header, functions=functions) if spec.dispatch else header
