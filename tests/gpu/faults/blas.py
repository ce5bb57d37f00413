"""Calls any cuBLAS function of one precision with alpha zero, and None for some operands."""

import inspect
import json
from pathlib import Path

from cubind import cublas, driver


def unread_if_alpha_is_zero():
    record = json.loads((Path(cublas.__file__).parent / "api.json").read_text())
    found = {
        each["python"]: [
            name.lower() for name, role, _ in each["roles"] if "is_zero(alpha)" in role
        ]
        for c_name, each in record["functions"].items()
        if "Ex" not in c_name
    }
    return {name: operands for name, operands in found.items() if operands}


def call_without(handle, name, operands, size):
    function, memory = getattr(cublas, name), driver.mem_alloc(4 << 20)
    given = dict(handle=handle, alpha=0.0, beta=0.5, incx=1, incy=1, batch_count=1)
    given |= dict.fromkeys(operands)
    for key, parameter in inspect.signature(function).parameters.items():
        if "DeviceArray" in parameter.annotation:
            given.setdefault(key, memory)
        else:
            given.setdefault(key, size if parameter.annotation == "int" else 0)
    function(**{key: given[key] for key in inspect.signature(function).parameters})
