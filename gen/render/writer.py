"""What templates write with: expressions, signatures, tables, and the names in a file."""

import functools
from typing import Any

import jinja2

from .. import cache
from ..formats.api import signature
from ..model.expressions import Node
from ..parse import thunks
from ..resources import TEMPLATES
from ..syntax import annotations, type_codes, unparse
from ..syntax.aliases import Names
from . import c_shim, cxx_stubs, rows, signatures, tables
from .docstrings import class_docstring, docstring


class _CompiledTemplates(jinja2.BytecodeCache):
    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        if stored := cache.load(cache.key(bucket.key, bucket.checksum, jinja2.__version__)):
            bucket.bytecode_from_string(stored)

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        name = cache.key(bucket.key, bucket.checksum, jinja2.__version__)
        cache.store(name, bucket.bytecode_to_string())


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        bytecode_cache=_CompiledTemplates(),
        undefined=jinja2.StrictUndefined,
        optimized=False,  # folding constants costs more than it saves
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"literal": unparse.literal, "docstring": docstring}
    environment.filters["class_docstring"] = class_docstring
    environment.tests["a"] = lambda value, name: type(value).__name__ == name
    modules = annotations, c_shim, type_codes, cxx_stubs, rows, thunks
    environment.globals |= {module.__name__.rpartition(".")[2]: module for module in modules}
    return environment


class Writer:
    """For one file, since its names remember whether they have been used."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.values: dict[str, Any] = {
            **vars(names),
            "names": names,
            "code": self.code,
            "arguments": self.arguments,
            "signature": lambda subject: signature(signatures.of(subject, names)),
            "describe": functools.partial(tables.describe, names=names),
        }

    def code(self, node: Node) -> str:
        return unparse.write(node, self.names)

    def arguments(self, *values: object, **named: object) -> str:
        """Of a call, less the last ones that are None and the named ones that are None or False."""
        given = list(values)
        while given and given[-1] is None:
            given.pop()
        parts = [self.code(each) if isinstance(each, Node) else str(each) for each in given]
        parts += [f"{name}={self.arguments(value)}" for name, value in named.items() if value]
        return ", ".join(parts)

    def render(self, template: str, **values: object) -> str:
        return _environment().get_template(f"{template}.j2").render(self.values | values)
