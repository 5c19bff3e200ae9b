#!/usr/bin/env bash
# Runs Scoria's Vulkan tests and benchmarks on this machine's GPU. It needs no Go and no network.
#
# usage: run.sh [OPTION...] [STAGE...]
#
# Stages; without any, all but sweep run:
#   tests    the native tests and the Go tests
#   tune     times the back end's variants, and stores the fastest in the user's cache folder
#   bench    the benchmark workloads, with those sized for a large GPU
#   cuda     the same in alternation with PyTorch on CUDA, if python3 has it
#   train    the default training run
#   sweep    awkward shapes, layouts and dtypes
#
# Options:
#   --out FOLDER       where each stage's log goes (default: results, in the current folder)
#   --only WORKLOAD    narrows bench and cuda to a name or a wildcard; may be repeated
#   --allow-software   accepts a software driver such as lavapipe, to try the kit itself
set -uo pipefail

fail() {
  echo "run.sh: $1" >&2
  exit 1
}

out=results allow_software=false stages=() workloads=()
while (($#)); do
  case $1 in
    --out) out=${2:?--out needs a folder} && shift ;;
    --only) workloads+=("${2:?--only needs a workload}") && shift ;;
    --allow-software) allow_software=true ;;
    tests | tune | bench | cuda | train | sweep) stages+=("$1") ;;
    -h | --help) exec sed -n '2,/^set/s/^# \?//p' "$0" ;;
    *) fail "unknown argument '$1': see --help" ;;
  esac
  shift
done
((${#stages[@]})) || stages=(tests tune bench cuda train)

kit=$(mktemp -d) || exit
trap 'rm -rf "$kit"' EXIT
decompress=(xz -d)
type -P xz >/dev/null ||
  decompress=(python3 -c 'import lzma, sys; sys.stdout.buffer.write(lzma.decompress(sys.stdin.buffer.read()))')
"${decompress[@]}" <"$(dirname "$(readlink -f "$0")")/kit.tar.xz" | tar -x -C "$kit" ||
  fail "cannot unpack kit.tar.xz: it must lie beside this script, and needs xz or python3"
scoria=$kit/bin/scoria
unset SCORIA_DEVICE
export GOROOT=$kit/goroot SCORIA_REQUIRE_VULKAN=1

# Only the loaders that the machine lacks are taken from the kit.
installed=$(PATH=$PATH:/sbin ldconfig -p)
for library in "$kit"/lib/*.so.*; do
  [[ $installed != *"${library##*/} "* ]] || rm "$library"
done
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$kit/lib

has_gpu() { [[ $("$scoria" devices 2>/dev/null) == *'"auto" picks vulkan'* ]]; }
find_file() { find /etc /usr /opt -maxdepth 7 -name "$1" -print -quit 2>/dev/null; }

# A container may mount NVIDIA's driver with its manifests out of the loader's way, or without them.
point_at_nvidia() {
  local vulkan egl
  vulkan=$(find_file 'nvidia_icd*.json') egl=$(find_file 10_nvidia.json)
  echo '{"file_format_version": "1.0.0", "ICD": {"library_path": "libEGL_nvidia.so.0", "api_version": "1.3.0"}}' \
    >"$kit/nvidia.json"
  export VK_ICD_FILENAMES=${vulkan:+$vulkan:}$kit/nvidia.json
  export __EGL_VENDOR_LIBRARY_FILENAMES=${egl:-$kit/nvidia.json}
}

if ! has_gpu && [[ -z ${VK_ICD_FILENAMES-}${VK_DRIVER_FILES-} ]] && type -P nvidia-smi >/dev/null; then
  point_at_nvidia
fi
"$scoria" devices || fail "scoria does not start here; it needs a glibc as new as that of the machine that packed it"
if has_gpu; then
  export VK_LOADER_DRIVERS_DISABLE='*lvp*' # the native tests take the first device
elif ! $allow_software; then
  fail "Vulkan offers no hardware GPU here, and figures from a software driver would mislead"
fi

stage_tests() (
  if [[ -n $(find_file VkLayer_khronos_validation.json) ]]; then
    export SCORIA_VULKAN_VALIDATE=1
  else
    echo "Khronos's validation layer is not installed, so the tests run without it."
  fi
  status=0
  "$kit/bin/native.test" --gtest_brief=1 || status=1
  for package in $(<"$kit/packages"); do
    echo "--- $package"
    (cd "$kit/tests/$package" && ./go.test -test.timeout=20m) || status=1
  done
  return $status
)

stage_tune() { "$scoria" bench --device vulkan --tune; }
stage_bench() {
  local usual=('*')
  ! has_gpu || usual+=(gpu) # a software driver would take hours
  "$scoria" bench --device vulkan "${workloads[@]:-${usual[@]}}"
}
stage_sweep() { "$scoria" bench --device vulkan --time 100ms sweep; }
stage_train() { "$scoria" train --device vulkan --json; }

stage_cuda() {
  if python3 -c 'import numpy, torch; assert torch.cuda.is_available()' 2>/dev/null; then
    python3 "$kit/bench/compare.py" --device vulkan --worker "$kit/bin/benchworker" "${workloads[@]}"
  else
    echo "Skipped: python3 has no PyTorch with CUDA."
  fi
}

mkdir -p -- "$out" || exit
failed=()
for stage in "${stages[@]}"; do
  echo "=== $stage (at $SECONDS s)"
  { "$scoria" devices | grep '^vulkan' && "stage_$stage"; } 2>&1 | tee -- "$out/$stage.log" || failed+=("$stage")
done
((${#failed[@]} == 0)) || fail "failed: ${failed[*]}; the logs are in $out"
echo "=== done in $SECONDS s; the logs are in $out"
