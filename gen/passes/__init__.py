"""From IR and spec to the API model. The functions below list the passes in order."""

from collections.abc import Sequence

from .. import model
from ..errors import InputError
from ..spec import Cxx
from . import module, naming
from .api import build_api
from .classes import build_classes
from .context import Context
from .files import build_files
from .functions import build_functions
from .handles import find_handles
from .kinds import build_kinds
from .raw import build_raw
from .roles import assign_roles, parameter_names
from .types import build_types, share_types

__all__ = ["Context", "finish", "finish_cxx", "prepare"]

_MOST_PROBLEMS = 20


def prepare(contexts: Sequence[Context]) -> None:
    """Name the types of all libraries, which have to agree on those that they share."""
    for context in contexts:
        if context.spec.cxx:
            naming.name_cxx_types(context)
        else:
            naming.name_types(context)
        find_handles(context)
        context.stand_ins = {
            n for c in contexts if c.spec.cxx for n in c.spec.cxx.stands_for.values()
        }
    share_types(contexts)


def finish(context: Context, library_file: str) -> model.Library:
    build_types(context)
    callable_ = build_raw(context)
    naming.name_functions(context)
    module.build_tables(context)
    built = build_functions(context, assign_roles(context), callable_)
    build_classes(context, built)
    naming.name_constants(context)
    module.build_loader(context, built, library_file)
    module.build_error(context, built)
    build_files(context)
    build_kinds(context)
    build_api(context, built, callable_)
    known = {n for f in context.header.functions.values() for n in parameter_names(f.signature)}
    for name in context.spec.parameters:
        if name not in known:
            context.unmatched(name, known, "parameters")
    raise_problems(context)
    library = context.library
    library.summary = (
        f"{len(callable_)} functions ({len(built)} Pythonic), {len(context.values)} enumerators, "
        f"{len(library.api['records'])} records, {len(context.header.constants)} constants, "
        f"{len(library.classes)} classes; {len(library.skipped)} skipped."
    )
    return library


def finish_cxx(context: Context, wanted: Cxx, shim: model.Shim) -> model.Library:
    from . import cxx

    cxx.build(context, wanted, shim)
    raise_problems(context)
    return context.library


def raise_problems(context: Context) -> None:
    if messages := list(dict.fromkeys(map(str, context.problems))):
        rest = [f"and {len(messages) - _MOST_PROBLEMS} more"] * (len(messages) > _MOST_PROBLEMS)
        raise InputError("\n".join(messages[:_MOST_PROBLEMS] + rest))
