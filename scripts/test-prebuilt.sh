#!/usr/bin/env bash
# usage: test-prebuilt.sh TOOLCHAIN_FOLDER OS_ARCH GO_TEST_ARGUMENT...
# Runs Go tests on the CPU against a committed archive: on glibc 2.28, under qemu-user for arm64, or under Wine.
# TEST_CC=musl-gcc links them with that compiler instead, and runs them as they are.
set -euo pipefail
toolchain=$(readlink -m "$1") platform=$2
shift 2
cd "$(dirname "$(dirname "$(readlink -f "$0")")")"
source scripts/targets.sh
use_target "$toolchain" "$platform"
if [[ $os == windows ]]; then
  scripts/windows/prefix.sh "$cc"
  echo "{\"Replace\": {\"$(go env GOROOT)/src/testing/wine.go\": \"scripts/windows/testing.go.txt\"}}" >"$WINEPREFIX/overlay.json"
  set -- -overlay "$WINEPREFIX/overlay.json" "$@"
fi
[[ -n ${TEST_CC:-} ]] && cc=$TEST_CC runner=(env)

unset SCORIA_REQUIRE_VULKAN CI
target_go test -count=1 -vet=off -exec "${runner[*]}" -skip /vulkan "$@"
