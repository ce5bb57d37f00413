#!/usr/bin/env bash
# Installs the committed tree as users would, into clean environments outside the checkout.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH
export CUBINDGEN_CACHE_DIR="$work/cache" CUBIND_CACHE_DIR="$work/cache"

exercise() {
    "$1/bin/python" - <<'PYTHON'
import importlib.util
import sys

from cubind import cudnn

assert cudnn.__file__.startswith(sys.prefix) and cudnn._library.path.startswith(sys.prefix)
assert cudnn.TensorDescriptor(cudnn.DataType.FLOAT, (2, 3, 4), (12, 4, 1)).dims == (2, 3, 4)
assert not any(map(importlib.util.find_spec, ("gen", "templates", "generated", "headers")))
PYTHON
    "$1/bin/python" -m cubind
    echo 'double cbrt(double x);' > roots.h
    "$1/bin/cubindgen" generate roots.h --library libm.so.6 -o "$1/out"
    "$1/bin/cubindgen" generate cudnn nvrtc --name mine -o "$1/out"
    "$1/bin/cubindgen" explain cudnnReduceTensor > /dev/null
    PYTHONPATH="$1/out" "$1/bin/python" -c '
import roots
from mine import cudnn
assert roots.cbrt(8) == 2 and cudnn.Reduction(0, 0).reduce_tensor_op.name == "ADD"'
}

git clone -q "$root" source
python3 -m venv wheel
wheel/bin/pip wheel -q --no-deps -w dist ./source
wheel/bin/pip install -q "$(echo dist/cubind-*.whl)[cu13,cutlass]"
exercise wheel
wheel/bin/python -m cubind | grep 'with the C module'
wheel/bin/python -c 'from cubind import cutlass; assert cutlass.MatrixCoord(3, 4).product() == 12'
rm -r wheel

python3 -m venv git
CC=false git/bin/pip install -q "cubind[cu13] @ git+file://localhost$work/source"
exercise git
git/bin/python -m cubind | grep 'pure Python'
echo "both installs work"
