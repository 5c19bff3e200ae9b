#!/usr/bin/env bash
# usage: install-toolchain.sh FOLDER    Installs the pinned compilers and headers there, unless it has them.
set -euo pipefail
folder=$1
packages=(glslang=16.6 libvulkan-headers=1.4.341 libhwy=1.4.0
  gxx_impl_linux-64=12.4 sysroot_linux-64=2.28 gxx_impl_linux-aarch64=14.3 sysroot_linux-aarch64=2.28)

# A second caller waits for the first, so that CI can start the download early.
mkdir -p "$(dirname "$folder")"
exec 9>"$folder.lock"
flock 9
grep -qsxF "${packages[*]}" "$folder/pins" && exit 0

if [[ $(uname -sm) != "Linux x86_64" ]]; then
  echo "The pinned toolchain runs on linux/amd64 alone. Here, 'make build' makes an archive for this machine." >&2
  exit 1
fi
if ! type -P micromamba >/dev/null; then
  echo "micromamba is not on the PATH. It is needed once, to install these from conda-forge into $folder:" >&2
  echo "  ${packages[*]}" >&2
  echo "See https://mamba.readthedocs.io, or use 'make build' for an archive that serves this machine alone." >&2
  exit 1
fi
[[ -d $folder/conda-meta ]] && action=install || action=create
micromamba "$action" -y -q -p "$folder" -c conda-forge "${packages[@]}"
echo "${packages[*]}" >"$folder/pins"
