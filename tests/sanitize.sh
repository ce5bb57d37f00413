#!/usr/bin/env bash
# Runs the suite with the C module under AddressSanitizer and UBSan. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${VENV:-.venv}/bin/python
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

gcc -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -shared -fPIC speedups/*.c \
    -isystem "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')" \
    -o "$work/_cubind_speedups.abi3.so"

# Only this process has the sanitizer, which the compilers' memory limit has no room for.
# It replaces dlopen, which then ignores where NVIDIA's libraries say that their parts are.
# libstdc++ is there so that it finds how C++ throws. Python does not free everything at exit.
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc \
    LD_LIBRARY_PATH="$(printf '%s:' "$PWD/${VENV:-.venv}"/lib/*/site-packages/nvidia/*/lib)" \
    CUBIND_PURE_PYTHON=0 "$python" - "$work" "$@" <<'PYTHON'
import os
import sys

del os.environ["LD_PRELOAD"], os.environ["LD_LIBRARY_PATH"], os.environ["PYTHONMALLOC"]
sys.path.insert(0, sys.argv[1])
import _cubind_speedups
import pytest

assert _cubind_speedups.__file__.startswith(sys.argv[1])
sys.exit(pytest.main(["--capture=sys", *sys.argv[2:]]))
PYTHON
