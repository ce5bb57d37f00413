#!/usr/bin/env bash
# Runs the suite, or the files that are named, with the C module under AddressSanitizer and UBSan.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${VENV:-.venv}/bin/python
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
[ $# -gt 0 ] || set -- $(find tests -name 'test_*.py' ! -path 'tests/gpu/*' ! -path 'tests/libraries/*') tests/libraries

gcc -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -shared -fPIC speedups/*.c \
    -isystem "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')" \
    -o "$work/_cubind_speedups.abi3.so"

# Only pytest's process has the sanitizer, which the compilers' memory limit has no room for.
cat > "$work/run.py" <<'PYTHON'
import os
import sys

import _cubind_speedups
import pytest

if __name__ == "__main__":
    del os.environ["LD_PRELOAD"], os.environ["LD_LIBRARY_PATH"], os.environ["PYTHONMALLOC"]
    assert os.path.dirname(_cubind_speedups.__file__) == sys.path[0]
    sys.exit(pytest.main(["-q", "--capture=sys", sys.argv[1]]))
PYTHON

# The sanitizer multiplies the memory in use, so each file has a process of its own, and a limit.
# It replaces dlopen, which then ignores where NVIDIA's libraries say that their parts are.
# libstdc++ is there so that it finds how C++ throws. Python does not free everything at exit.
printf '%s\0' "$@" | xargs -0 -n 1 -P 2 env \
    LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:hard_rss_limit_mb=6000 \
    LD_LIBRARY_PATH="$(printf '%s:' "$PWD/${VENV:-.venv}"/lib/*/site-packages/nvidia/*/lib)" \
    PYTHONMALLOC=malloc CUBIND_PURE_PYTHON=0 \
    CUBINDGEN_CACHE_DIR="$work/cache" CUBIND_CACHE_DIR="$work/cache" "$python" "$work/run.py"
