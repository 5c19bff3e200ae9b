#!/usr/bin/env bash
# usage: test-prebuilt.sh TOOLCHAIN_FOLDER ARCH GO_TEST_ARGUMENT...
# Runs Go tests on the CPU against a committed archive, on glibc 2.28. For arm64 they run under qemu-user.
set -euo pipefail
toolchain=$(readlink -m "$1") arch=$2
shift 2
cd "$(dirname "$(dirname "$(readlink -f "$0")")")"
source scripts/targets.sh
scripts/install-toolchain.sh "$toolchain"
use_target "$toolchain" "$arch"

# That system has no Vulkan driver. The -L comes ahead of the package's own, and so of cgo/local.
env -u SCORIA_REQUIRE_VULKAN -u CI GOARCH="$arch" CGO_ENABLED=1 CC="$tool-gcc" CGO_LDFLAGS="-L$PWD/cgo" \
  go test -count=1 -vet=off -exec "${runner[*]}" -skip /vulkan "$@"
