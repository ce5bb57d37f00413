#!/usr/bin/env bash
# Makes dist/acme-1.0-py3-none-linux_x86_64.whl, in an environment that has cubind.
set -euo pipefail
cd "$(dirname "$0")"

mkdir -p src/acme/_ffi
cc -O2 -Wall -shared -fPIC native/acme.c -o src/acme/_ffi/libacme.so
cubindgen generate native/acme.toml --name acme._ffi -o src --build-shim --use-cubind --strict
pip wheel -q --no-deps -w dist .
