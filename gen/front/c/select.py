"""Keeps what the bound files declare, and the types from elsewhere that it needs."""

from dataclasses import replace

from ... import ir


def select(header: ir.Header, wanted: tuple[str, ...]) -> ir.Header:
    bound = set(header.files)
    typedefs, records = header.typedefs, header.records
    pending: list[ir.Type] = [function.signature for function in header.functions.values()]
    names = [name for name, typedef in typedefs.items() if typedef.location.path in bound]
    names += [name for name in (*header.renames.values(), *wanted) if name in typedefs]
    pending += [ir.Alias(name, ir.Void()) for name in names]
    pending += [ir.RecordType(key) for key, r in records.items() if r.location.path in bound]
    needed: set[ir.Type | str] = set()
    while pending:
        type_ = pending.pop()
        if isinstance(type_, ir.Alias):
            if type_.name not in needed:
                needed.add(type_.name)
                pending.append(typedefs[type_.name].type)
        elif isinstance(type_, ir.RecordType | ir.EnumType):
            if type_ not in needed and isinstance(type_, ir.RecordType):
                record = records[type_.key]
                pending += [field.type for field in record.fields]
                pending += [ir.RecordType(record.base)] if record.base else []
            needed.add(type_)
        else:
            pending += ir.children(type_)
    return replace(
        header,
        records={key: r for key, r in records.items() if ir.RecordType(key) in needed},
        enums=tuple(
            e for e in header.enums if e.location.path in bound or ir.EnumType(e.key) in needed
        ),
        # Every name of a needed record or enum is kept, so that its class is named alike
        # in each library that uses it.
        typedefs={
            name: typedef
            for name, typedef in typedefs.items()
            if name in needed
            or (isinstance(typedef.type, ir.RecordType | ir.EnumType) and typedef.type in needed)
        },
    )
