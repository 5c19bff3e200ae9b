#!/usr/bin/env bash
# usage: prebuilt.sh TOOLCHAIN_FOLDER ARCH...
# Builds the committed archives. The toolchain is pinned and aims at glibc 2.28: Debian's would tie users to a newer one.
set -euo pipefail
toolchain=$(readlink -m "$1")
shift
cd "$(dirname "$(dirname "$(readlink -f "$0")")")"
source scripts/targets.sh
scripts/install-toolchain.sh "$toolchain"

# This forces the link, which records a hash of all the sources: some of them reach no object.
touch scripts/archive.sh
for arch; do
  use_target "$toolchain" "$arch"
  env -u CXXFLAGS -u LDFLAGS cmake -B "build/prebuilt-$arch" -G Ninja -DSCORIA_PREBUILT=ON \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$processor" -DCMAKE_CXX_COMPILER="$tool-g++" \
    -DCMAKE_AR="$tool-ar" -DCMAKE_NM="$tool-nm" -DCMAKE_OBJCOPY="$tool-objcopy" \
    -DSCORIA_GLSLANG="$toolchain/bin/glslang" -DSCORIA_VULKAN_INCLUDE="$toolchain/include" \
    -DHIGHWAY_INCLUDE_DIR="$toolchain/include"
  cmake --build "build/prebuilt-$arch" --parallel "$(nproc)"
done
