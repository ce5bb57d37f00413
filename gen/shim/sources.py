"""Where a generated package will find its headers when it builds its shim."""

import importlib.metadata
import os
from pathlib import Path

from .. import cache, ir, run_time
from ..inputs.targets import Target
from ..model.cxx import Sources
from ..parse import cuda


def _is_under(path: str, folder: str) -> bool:
    return path.startswith(os.path.join(os.path.abspath(folder), ""))


def locate(target: Target, header: ir.Header) -> Sources:
    """Named headers and their neighbours are copied; wheels and `-I` folders are referred to."""
    request, spec = target.request, target.spec
    copied = {}
    home = os.path.dirname(request.headers[0]) if os.path.isabs(request.headers[0]) else ""
    sites = [each for each in request.includes if each.endswith(tuple(spec.site_includes))]
    given = [os.path.abspath(each) for each in request.includes if each not in sites]
    folders = [each for each in given if each != home]
    versions = []
    # Copies could not reach a file above the header's folder, so that folder is referred to.
    near = [home, *request.includes]
    reaches_out = bool(home) and not all(any(_is_under(p, f) for f in near) for p in header.sources)
    folders[:0] = [home] if reaches_out else []
    for path in header.sources or header.files:
        if os.path.isfile(path) and not any(_is_under(path, site) for site in sites):
            text = os.fsdecode(Path(path).read_bytes())
            versions.append(text)
            elsewhere = any(_is_under(path, each) and not _is_under(home, each) for each in folders)
            if home and _is_under(path, home) and not elsewhere and not reaches_out:
                copied[f"include/{os.path.relpath(path, home)}"] = text.removeprefix("\ufeff")
    if sites and spec.wheel:
        versions.append(importlib.metadata.version(spec.wheel))
    headers = (
        os.path.relpath(h, home) if home and _is_under(h, home) else h for h in request.headers
    )
    first = []
    if header.needs_cuda:
        first, copied[f"include/{cuda.PRELUDE}"] = [cuda.PRELUDE], run_time.prelude()
        versions.append(run_time.prelude())
    return Sources(
        (*first, *headers),
        cache.key(*sorted(versions))[:16],
        tuple(request.defines),
        tuple(folders),
        tuple(spec.site_includes),
        spec.library.install,
        copied,
        header.needs_cuda,
        header.standard,
    )
