#!/usr/bin/env bash
# usage: vulkan-build.sh TOOLCHAIN_FOLDER BUILD_FOLDER TARGET...
# Builds with the pinned glslang and Vulkan headers, which know cooperative matrices. Nothing is written among the sources.
set -euo pipefail
toolchain=$(readlink -m "$1") folder=$(readlink -m "$2")
shift 2
cd "$(dirname "$(dirname "$(readlink -f "$0")")")"
scripts/install-toolchain.sh "$toolchain"
cmake -B "$folder" -G Ninja -DSCORIA_STANDALONE=ON -DSCORIA_GLSLANG="$toolchain/bin/glslang" \
  -DSCORIA_VULKAN_INCLUDE="$toolchain/include"
cmake --build "$folder" --parallel "$(nproc)" --target "$@"
