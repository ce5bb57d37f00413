"""A call into the real cuDNN that needs no GPU."""

import ctypes
import runpy
import subprocess
import tempfile
from pathlib import Path

import ctypesgen  # noqa: F401

from cubind import cudnn

from . import measure, peers


def run() -> None:
    with tempfile.TemporaryDirectory() as work:
        output, headers = Path(work, "peer.py"), [
            peers.CUDNN / f"cudnn_{n}.h" for n in ("graph", "ops")
        ]
        subprocess.run(
            peers.ctypesgen(cudnn._library.path, output, *headers), check=True, capture_output=True
        )
        peer = runpy.run_path(str(output))
    theirs = peer["cudnnTensorDescriptor_t"]()
    peer["cudnnCreateTensorDescriptor"](ctypes.byref(theirs))
    names = {
        "ours": cudnn.set_tensor_4d_descriptor,
        "desc": cudnn.create_tensor_descriptor(),
        "NCHW": cudnn.TensorFormat.NCHW,
        "FLOAT": cudnn.DataType.FLOAT,
        "peer": peer["cudnnSetTensor4dDescriptor"],
        "theirs": theirs,
        "bare": ctypes.CDLL(cudnn._library.path).cudnnSetTensor4dDescriptor,
    }
    contenders = {
        "cubind": "ours(desc, NCHW, FLOAT, 8, 3, 32, 32)",
        "ctypesgen": "peer(theirs, 0, 0, 8, 3, 32, 32)",
        "floor: ctypes with no checks at all": "bare(theirs, 0, 0, 8, 3, 32, 32)",
    }
    measure.statements("set_tensor_4d_descriptor", "0.8x of ctypesgen", contenders, names, 10_000)
