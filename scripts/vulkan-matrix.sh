#!/usr/bin/env bash
# usage: vulkan-matrix.sh CACHE_FOLDER TEST_PROGRAM [GOOGLETEST_OPTION...]
# Runs the native tests under the validation layer in each configuration, on Debian's lavapipe and on conda-forge's,
# which has cooperative matrices.
set -euo pipefail
lavapipe=$(readlink -m "$1/lavapipe") program=$(readlink -f "$2") options=("${@:3}")
"$(dirname "$0")/install-lavapipe.sh" "$lavapipe" >/dev/null
export SCORIA_VULKAN_VALIDATE=1 SCORIA_VULKAN_CACHE=off SCORIA_SPIRV_TOOLS=$lavapipe/bin
unset VK_DRIVER_FILES # it would win over VK_ICD_FILENAMES
logs=$(mktemp -d)
trap 'jobs -p | xargs -r kill 2>/dev/null; rm -rf "$logs"' EXIT
names=() runs=() failed=()

# usage: start NAME [VARIABLE=VALUE...]    The runs overlap, because most of each is a compiler on one thread.
start() {
  env "${@:2}" stdbuf -oL "$program" --gtest_brief=1 "${options[@]}" >"$logs/${#runs[@]}" 2>&1 &
  runs+=("$!") names+=("$1: ${*:2}")
}

# usage: start_all NAME WIDEST_VECTOR
# The switches are spread over the subgroup sizes, 8, 4 and 16, since every pairing would take hours.
start_all() {
  local large=SCORIA_VULKAN_TUNING=units=132,vectors=1,split=256,tile=128x128x16
  start "$1" LP_NATIVE_VECTOR_WIDTH=256 "$large" SCORIA_VULKAN_MEMORY=discrete SCORIA_VULKAN_AUDIT=1
  start "$1" LP_NATIVE_VECTOR_WIDTH=128 SCORIA_VULKAN_SPLIT=always SCORIA_VULKAN_BARRIERS=all
  start "$1" LP_NATIVE_VECTOR_WIDTH="$2" "$large" SCORIA_VULKAN_LIMITS=minimum
}

drivers=(/usr/share/vulkan/icd.d/lvp_icd*.json)
VK_ICD_FILENAMES=${drivers[0]} start_all Debian 512
# With 16 lanes, this driver overruns its own stack on some integer shaders.
drivers=("$lavapipe"/share/vulkan/icd.d/lvp_icd*.json)
VK_ICD_FILENAMES=${drivers[0]} VK_LAYER_PATH=$lavapipe/share/vulkan/explicit_layer.d LD_LIBRARY_PATH=$lavapipe/lib \
  start_all conda-forge 256

for i in "${!runs[@]}"; do
  echo "=== ${names[i]}"
  wait "${runs[i]}" || failed+=("${names[i]} (status $?)")
  cat "$logs/$i"
done
if ((${#failed[@]})); then
  printf 'Failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
echo "=== passed in $SECONDS s"
