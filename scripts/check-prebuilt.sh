#!/usr/bin/env bash
# usage: check-prebuilt.sh TOOLCHAIN_FOLDER ARCH...
# Fails unless each committed archive is the one that `make prebuilt` wrote from today's sources, is small enough, and
# links against glibc 2.28 alone, but for the unwinder in libgcc_s.
set -euo pipefail
toolchain=$(readlink -m "$1")
shift
cd "$(dirname "$(dirname "$(readlink -f "$0")")")"
source scripts/targets.sh
most_bytes=10000000
probe=$(mktemp)
trap 'rm -f "$probe"' EXIT

fail() {
  echo "$1" >&2
  exit 1
}

for arch; do
  archive=cgo/libscoria_linux_$arch.a record=cgo/prebuilt_linux_$arch.go
  remedy="Run 'make prebuilt', then commit cgo/."
  for file in "$archive" "$record"; do
    [[ -f $file ]] || fail "$file is missing. $remedy"
  done
  grep -qxF "// Sources: $(bash scripts/source-hash.sh)" "$record" ||
    fail "The core's sources have changed since $archive was built. $remedy"
  grep -qF "\"$(sha256sum <"$archive" | cut -d' ' -f1)\"" "$record" ||
    fail "$archive is not the one that $record records. $remedy"
  bytes=$(stat -c %s "$archive")
  ((bytes < most_bytes)) || fail "$archive has $bytes bytes, and must stay under $most_bytes."

  scripts/install-toolchain.sh "$toolchain"
  use_target "$toolchain" "$arch"
  [[ -f $sysroot/lib64/libc-2.28.so ]] || fail "$sysroot is not glibc 2.28."
  # The archive is one object, so every name that it needs must resolve.
  "$tool-gcc" -o "$probe" -x c - -x none <<<'int main(void) { return 0; }' -nodefaultlibs \
    -Wl,--whole-archive "$archive" -Wl,--no-whole-archive -lm -ldl -lpthread -lc -l:libgcc_s.so.1 ||
    fail "$archive needs more than glibc 2.28."
  ! "$tool-nm" --extern-only --defined-only --format=just-symbols "$archive" | grep -v '^scoria_' ||
    fail "$archive defines these names beside the C API."
  echo "$archive is current, has $bytes bytes, and links against glibc 2.28."
done
