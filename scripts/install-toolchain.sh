#!/usr/bin/env bash
# usage: install-toolchain.sh FOLDER    Installs the pinned compilers and headers there, unless it has them.
set -euo pipefail
packages=(glslang=16.6 libvulkan-headers=1.4.341 libhwy=1.4.0 gxx_impl_linux-64=12 sysroot_linux-64=2.28)

[[ ! -x $1/bin/x86_64-conda-linux-gnu-g++ ]] || exit 0
if ! type -P micromamba >/dev/null; then
  echo "micromamba is not on the PATH. It is needed once, to install these from conda-forge into $1:" >&2
  echo "  ${packages[*]}" >&2
  echo "See https://mamba.readthedocs.io, or use 'make build' for an archive that serves this machine alone." >&2
  exit 1
fi
micromamba create -y -q -p "$1" -c conda-forge "${packages[@]}"
