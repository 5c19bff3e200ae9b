#!/usr/bin/env bash
# usage: vulkan-matrix.sh CACHE_FOLDER [GOOGLETEST_OPTION...]
# Runs the native tests under the validation layer in each configuration, on Debian's lavapipe and on conda-forge's.
# The second has cooperative matrices, so it gets a build of its own, with a glslang and headers that know them.
set -euo pipefail
cache=$(readlink -m "$1")
shift
options=("$@")
cd "$(dirname "$(dirname "$(readlink -f "$0")")")"
lavapipe=$cache/lavapipe toolchain=$cache/toolchain
export SCORIA_VULKAN_VALIDATE=1 SCORIA_VULKAN_CACHE=off
failed=()

# usage: run NAME PROGRAM [VARIABLE=VALUE...]
run() {
  echo "=== $1: ${*:3}"
  env "${@:3}" "$2" --gtest_brief=1 "${options[@]}" || failed+=("$1 (${*:3})")
}

# The switches are spread over the subgroup sizes, 8, 4 and 16, since every pairing would take hours.
run_all() {
  local large=SCORIA_VULKAN_TUNING=units=132,vectors=1,split=256,tile=128x128x16
  run "$@" LP_NATIVE_VECTOR_WIDTH=256 "$large" SCORIA_VULKAN_MEMORY=discrete
  run "$@" LP_NATIVE_VECTOR_WIDTH=128 SCORIA_VULKAN_SPLIT=always SCORIA_VULKAN_BARRIERS=all
  run "$@" LP_NATIVE_VECTOR_WIDTH=512 "$large" SCORIA_VULKAN_LIMITS=minimum
}

drivers=(/usr/share/vulkan/icd.d/lvp_icd*.json)
VK_ICD_FILENAMES=${drivers[0]} run_all Debian build/scoria_tests

scripts/install-toolchain.sh "$toolchain"
[[ -d $lavapipe/lib ]] || micromamba create -y -q -p "$lavapipe" -c conda-forge mesa-lavapipe=26.2 vulkan-validation-layers
cmake -B build/matrices -G Ninja -DSCORIA_GLSLANG="$toolchain/bin/glslang" -DSCORIA_VULKAN_INCLUDE="$toolchain/include"
cmake --build build/matrices --target scoria_tests --parallel "$(nproc)"
drivers=("$lavapipe"/share/vulkan/icd.d/lvp_icd*.json)
VK_ICD_FILENAMES=${drivers[0]} VK_LAYER_PATH=$lavapipe/share/vulkan/explicit_layer.d LD_LIBRARY_PATH=$lavapipe/lib \
  run_all conda-forge build/matrices/scoria_tests

if ((${#failed[@]})); then
  printf 'Failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
