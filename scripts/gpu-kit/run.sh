#!/usr/bin/env bash
# Runs Scoria's Vulkan tests and benchmarks on this machine's GPU. It needs no Go and no network.
#
# usage: run.sh [OPTION...] [STAGE...]
#
# Stages; without any, all run:
#   tests    the native tests and the Go tests, side by side
#   tune     times the back end's variants, and stores the fastest in the user's cache folder
#   targets  the four figures that Scoria aims at on an H100
#   bench    the benchmark workloads, with those sized for a large GPU
#   cuda     the same in alternation with PyTorch on CUDA, if python3 has it
#   train    the default training run
#   sweep    awkward shapes, layouts and dtypes
#
# Each stage has a share of the time, and passes on what it leaves. Its log, and a line in summary.txt, are written as
# it goes, so a run that is cut short leaves what it has.
#
# Options:
#   --out FOLDER       where the logs go (default: results, in the current folder)
#   --limit SECONDS    for the whole run (default: 570)
#   --bandwidth GB/S   of the GPU's memory, for the decoding target (default: an H100's)
#   --only WORKLOAD    narrows bench and cuda to a name or a wildcard; may be repeated
#   --allow-software   accepts a software driver such as lavapipe, to try the kit itself
set -uo pipefail

fail() {
  echo "run.sh: $1" >&2
  exit 1
}

declare -A shares=([tests]=26 [tune]=9 [targets]=18 [bench]=14 [cuda]=13 [train]=4 [sweep]=16)
out=results limit=570 bandwidth=() allow_software=false stages=() workloads=()
while (($#)); do
  case $1 in
    --out) out=${2:?--out needs a folder} && shift ;;
    --limit) limit=${2:?--limit needs seconds} && shift ;;
    --bandwidth) bandwidth=(--bandwidth "${2:?--bandwidth needs GB/s}") && shift ;;
    --only) workloads+=("${2:?--only needs a workload}") && shift ;;
    --allow-software) allow_software=true ;;
    tests | tune | targets | bench | cuda | train | sweep) stages+=("$1") ;;
    -h | --help) exec sed -n '2,/^set/s/^# \?//p' "$0" ;;
    *) fail "unknown argument '$1': see --help" ;;
  esac
  shift
done
((${#stages[@]})) || stages=(tests tune targets bench cuda train sweep)
[[ $limit =~ ^[1-9][0-9]{0,6}$ ]] || fail "--limit must be a whole number of seconds, got '$limit'"

kit=$(mktemp -d) || exit
running=
trap '[[ -z $running ]] || kill "$running"; rm -rf "$kit"' EXIT
trap 'exit 130' INT TERM
decompress=(xz -d)
type -P xz >/dev/null ||
  decompress=(python3 -c 'import lzma, sys; sys.stdout.buffer.write(lzma.decompress(sys.stdin.buffer.read()))')
"${decompress[@]}" <"$(dirname "$(readlink -f "$0")")/kit.tar.xz" | tar -x -C "$kit" ||
  fail "cannot unpack kit.tar.xz: it must lie beside this script, and needs xz or python3"
scoria=$kit/bin/scoria
unset SCORIA_DEVICE
mkdir "$kit/tmp"
export TMPDIR=$kit/tmp PYTHONUNBUFFERED=1 GOROOT=$kit/goroot SCORIA_REQUIRE_VULKAN=1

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

run_test() {
  local status
  case $1 in
    native) "$kit/bin/native.test" --gtest_brief=1 ;;
    native-audited) SCORIA_VULKAN_AUDIT=1 "$kit/bin/native.test" --gtest_brief=1 ;;
    *) cd "$kit/tests/$1" && ./go.test -test.skip=/^cpu$ ;;
  esac 2>&1 | sed -u "s|^|$1: |"
  status=${PIPESTATUS[0]}
  echo "--- $1 ended with status $status"
  ((status == 0))
}

stage_tests() {
  if [[ -n $(find_file VkLayer_khronos_validation.json) ]]; then
    export SCORIA_VULKAN_VALIDATE=1
  else
    echo "Khronos's validation layer is not installed, so the tests run without it."
  fi
  # Most of a test is the driver's compiler, on one thread. Drivers allow only so many open devices.
  local jobs=$(($(nproc) < 8 ? $(nproc) : 8))
  export -f run_test
  { printf '%s\n' native native-audited && cat "$kit/packages"; } | xargs -P "$jobs" -n 1 bash -c 'run_test "$0"'
}

stage_tune() { "$scoria" bench --device vulkan --tune --time 100ms; }
stage_targets() {
  if has_gpu; then
    python3 "$kit/bench/gpu_targets.py" "$kit/bin" "${bandwidth[@]}"
  else
    echo "Skipped: the targets are a GPU's."
  fi
}
stage_bench() {
  local usual=('*')
  ! has_gpu || usual+=(gpu model) # a software driver would take hours
  "$scoria" bench --device vulkan --time 200ms "${workloads[@]:-${usual[@]}}"
}
stage_sweep() { "$scoria" bench --device vulkan --time 30ms sweep; }
stage_train() { "$scoria" train --device vulkan --json; }

stage_cuda() {
  if python3 -c 'import numpy, torch; assert torch.cuda.is_available()' 2>/dev/null; then
    python3 "$kit/bench/compare.py" --device vulkan --worker "$kit/bin/benchworker" --rounds 5 "${workloads[@]}"
  else
    echo "Skipped: python3 has no PyTorch with CUDA."
  fi
}

mkdir -p -- "$out" || exit
"$scoria" devices | grep '^vulkan' >"$out/summary.txt"
note() { echo "$1" | tee -a -- "$out/summary.txt"; }
# timeout needs a program, and ends all that the program has started.
definitions="set -uo pipefail; $(declare -f; declare -p scoria workloads bandwidth)"
export kit
failed=() later=0
for stage in "${stages[@]}"; do ((later += shares[$stage])); done
usable=$((limit - SECONDS)) total=$later
for stage in "${stages[@]}"; do
  ((later -= shares[$stage]))
  begun=$SECONDS allowed=$((limit - SECONDS - usable * later / total - 2))
  note "=== $stage: begun at $begun s"
  timeout --kill-after=2 "$((allowed > 0 ? allowed : 1))" bash -c "$definitions; stage_$stage" \
    </dev/null > >(tee -- "$out/$stage.log") 2>&1 &
  running=$!
  wait "$running"
  status=$? running=
  case $status in
    0) verdict=done ;;
    124 | 137) verdict="cut short" failed+=("$stage") ;;
    *) verdict=FAILED failed+=("$stage") ;;
  esac
  sleep 0.2 # for tee's last lines
  grep -E '^(target:|Skipped:|--- .* ended with)' -- "$out/$stage.log" >>"$out/summary.txt"
  note "=== $stage: $verdict after $((SECONDS - begun)) s"
done
echo && cat -- "$out/summary.txt"
((${#failed[@]} == 0)) || fail "failed or cut short: ${failed[*]}; the logs are in $out"
echo "=== done in $SECONDS s; the logs are in $out"
