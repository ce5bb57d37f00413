"""Makes functions of the pointers in a record that the spec names under [dispatch]."""

import re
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
        record = _record(header, name)
        fields = record.fields if record else ()
        targets = {each: ir.resolve(ir.pointee(each.type) or each.type) for each in fields}
        found = {each: s for each, s in targets.items() if isinstance(s, ir.Signature)}
        if not record or not found:
            raise file.error(f"{name} is no record with pointers to functions", "dispatch", name)
        for field, signature in found.items():
            own = f"{name}_{field.name}" if field.name in functions else field.name
            if re.search(rf"\b{own}\s*\(", spec.dispatch[name]):
                raise file.error(f"{own} is in {name}, and so cannot give it", "dispatch", name)
            place = f"{name}+{field.offset}"
            functions[own] = ir.Function(own, record.location, signature, place, home="field")
    return replace(header, functions=functions) if spec.dispatch else header
