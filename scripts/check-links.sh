#!/usr/bin/env bash
# usage: check-links.sh TOOLCHAIN_FOLDER OS_ARCH...
# Links a small C program with each committed archive, and with no more libraries than cgo/link.go names. For Linux it
# also runs it: on glibc 2.28, and on musl.
set -euo pipefail
toolchain=$(readlink -m "$1")
shift
cd "$(dirname "$(dirname "$(readlink -f "$0")")")"
source scripts/targets.sh
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
probe=$work/probe.exe

# usage: link_probe CC FLAG...
link_probe() { "$1" -Inative/include tests/install/testdata/probe.c -o "$probe" "${needed[@]}" "$archive" "${@:2}"; }

fail() {
  echo "$archive $1" >&2
  exit 1
}

check_names() {
  ! "$tool-nm" --extern-only --defined-only --format=just-symbols "$archive" | grep -v '^scoria_' ||
    fail "defines these names beside the C API."
}

check_linux() {
  check_names
  link_probe "$cc" -nodefaultlibs -lm -ldl -lpthread -lc
  "${runner[@]}" "$probe"
  [[ $arch == amd64 ]] || return 0
  scripts/install-packages.sh musl-tools
  for mode in -pie -static; do
    link_probe musl-gcc "$mode"
    "$probe"
  done
}

check_windows() {
  check_names
  link_probe "$cc" -l:libwinpthread.a
  ! "$tool-objdump" -p "$probe" | grep 'DLL Name' | grep -viE '(kernel32|msvcrt)\.dll' || fail "needs these DLLs."
  # Newer builds of MinGW have the other C library of Windows. Debian's winpthreads needs one name of the old one.
  "$cc" -dumpspecs | sed 's/-lmsvcrt/-lucrt/' >"$work/ucrt.specs"
  link_probe "$cc" -specs="$work/ucrt.specs" -D_UCRT -Wl,--defsym,_setjmp=abort -l:libwinpthread.a
}

check_darwin() { link_probe "$cc" -lc++; }

for platform; do
  use_target "$toolchain" "$platform"
  archive=cgo/libscoria_$platform.a needed=()
  # There scoria.h declares its functions weak.
  [[ $os == linux ]] && needed=("-Wl,-u,scoria_devices")
  "check_$os"
  echo "$archive links."
done
