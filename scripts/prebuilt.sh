#!/usr/bin/env bash
# usage: prebuilt.sh TOOLCHAIN_FOLDER
# Builds the committed archive. The toolchain is pinned and aims at glibc 2.28: Debian's would tie users to a newer one.
set -euo pipefail
toolchain=$(readlink -m "$1")
cd "$(dirname "$(dirname "$(readlink -f "$0")")")"
tool=$toolchain/bin/x86_64-conda-linux-gnu

if [[ $(uname -sm) != "Linux x86_64" ]]; then
  echo "The committed archive is for linux/amd64 and must be built there. Here, use 'make build'." >&2
  exit 1
fi
scripts/install-toolchain.sh "$toolchain"

env -u CXXFLAGS -u LDFLAGS cmake -B build/prebuilt -G Ninja -DSCORIA_PREBUILT=ON -DCMAKE_CXX_COMPILER="$tool-g++" \
  -DCMAKE_AR="$tool-ar" -DCMAKE_NM="$tool-nm" -DCMAKE_OBJCOPY="$tool-objcopy" \
  -DSCORIA_GLSLANG="$toolchain/bin/glslang" -DSCORIA_VULKAN_INCLUDE="$toolchain/include" \
  -DHIGHWAY_INCLUDE_DIR="$toolchain/include"
# This forces the link, which records a hash of all the sources: some of them reach no object.
touch scripts/archive.sh
cmake --build build/prebuilt --parallel "$(nproc)"
