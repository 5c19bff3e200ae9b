#!/usr/bin/env bash
# usage: compile.sh DRIVER_FOLDER BUILD_FOLDER [CHIP...]
# Has AMD's real driver compile the pipelines of the benchmarks and the native tests, and prints what they take. Nothing
# runs on a pretended chip, so the answers and times mean nothing. BUILD_FOLDER/amd keeps a line for each pipeline.
set -euo pipefail
driver=$(readlink -m "$1") build=$(readlink -m "$2") chips=("${@:3}")
((${#chips[@]})) || chips=(polaris10 vega10 renoir raphael_mendocino navi21 navi31)
cd "$(dirname "$(readlink -f "$0")")/../.."
scripts/amd/install.sh "$driver"
libraries=("$driver"/usr/lib/*-linux-gnu)
mkdir -p "$build/amd"
CGO_LDFLAGS="'-L$build'" go build -tags=scoria_source -o "$build/amd/" ./cmd/scoria
scoria=$build/amd/scoria

unset VK_DRIVER_FILES SCORIA_VULKAN_VALIDATE
files=()
for chip in "${chips[@]}"; do
  echo "Compiling for $chip" >&2
  files+=("$build/amd/$chip.tsv")
  rm -f "${files[-1]}"
  pretend=(env LD_LIBRARY_PATH="${libraries[0]}" LD_PRELOAD="${libraries[0]}/libamdgpu_noop_drm_shim.so"
    AMDGPU_GPU_ID="$chip" VK_ICD_FILENAMES="$driver/usr/share/vulkan/icd.d/radeon_icd.json"
    SCORIA_VULKAN_CACHE=off SCORIA_VULKAN_STATISTICS="${files[-1]}")
  if ! "${pretend[@]}" "$scoria" devices 2>/dev/null | grep -q RADV; then
    echo "The driver does not know the chip $chip." >&2
    exit 1
  fi
  # These fail wherever they look at an answer.
  {
    "${pretend[@]}" "$scoria" bench --device vulkan --time 0 '*' gpu/gemm_4096 gpu/f16_gemm_4096 'gpu/*_norm' 'model/*_small' || true
    for model in oa/models/testdata/gguf/{llama,mixtral}-quantised.gguf oa/models/testdata/{qwen3_moe,gpt2}; do
      "${pretend[@]}" "$scoria" generate --device vulkan --model "$model" --prompt "a b c d e f g h i" --max-tokens 2 || true
    done
    "${pretend[@]}" timeout 600 "$build/scoria_tests" --gtest_filter='-Audits.*:CacheFolder.*:Tiles.*' || true
  } >"$build/amd/$chip.log" 2>&1
done
python3 scripts/amd/occupancy.py native/vulkan/shaders.h "${files[@]}"
