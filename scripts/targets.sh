# shellcheck shell=bash disable=SC2034
# Sourced by the scripts that use the pinned toolchain.

# usage: use_target TOOLCHAIN_FOLDER ARCH
# Sets processor, tool (the prefix of the compilers' paths), sysroot (glibc 2.28), and runner (the words that run a
# program of that architecture on that glibc).
use_target() {
  case $2 in
    amd64) processor=x86_64 ;;
    arm64) processor=aarch64 ;;
    *) echo "There is no prebuilt archive for $2: use amd64 or arm64." >&2 && return 1 ;;
  esac
  tool=$1/bin/$processor-conda-linux-gnu
  sysroot=$1/$processor-conda-linux-gnu/sysroot
  local libraries
  libraries=$sysroot/lib64:$(dirname "$("$tool-gcc" -print-file-name=libgcc_s.so.1)")
  if [[ $2 == amd64 ]]; then
    runner=("$sysroot/lib64/ld-linux-x86-64.so.2" --library-path "$libraries")
  else
    # The default processor has nothing beyond ARMv8.0, so a newer instruction would show.
    runner=(qemu-aarch64 -cpu "${ARM64_CPU:-cortex-a72}" -L "$sysroot" -E "LD_LIBRARY_PATH=$libraries")
  fi
}
