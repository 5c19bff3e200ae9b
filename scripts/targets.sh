# shellcheck shell=bash disable=SC2034
# Sourced, in the root of the checkout, by the scripts that use the pinned toolchains.

# usage: use_target TOOLCHAIN_FOLDER OS_ARCH
# Installs the platform's compilers, and sets os, arch, processor, cc and cxx. For Linux and Windows it sets tool, the
# prefix of the paths of the linker's tools, and runner, the words that run a program: on glibc 2.28, or under Wine.
use_target() {
  os=${2%_*} arch=${2#*_} processor=aarch64
  [[ $arch == amd64 ]] && processor=x86_64
  case $2 in
    linux_amd64 | linux_arm64) use_linux "$1" ;;
    windows_amd64)
      scripts/install-packages.sh gcc-mingw-w64-x86-64-posix
      cc=$(type -P x86_64-w64-mingw32-gcc-posix)
      tool=${cc%-gcc-posix} cxx=${cc%gcc-posix}g++-posix
      export WINEPREFIX=$1-wine WINEDEBUG=${WINEDEBUG:--all}
      runner=(wine)
      ;;
    darwin_arm64)
      scripts/install-venv.sh "$1-zig" scripts/zig-requirements.txt
      SCORIA_ZIG=$(echo "$1"-zig/lib/python*/site-packages/ziglang)
      export SCORIA_ZIG SCORIA_MACOS_STUBS=$1-zig/stubs
      scripts/macos/stubs.sh "$SCORIA_MACOS_STUBS"
      cc=$PWD/scripts/macos/cc.sh cxx=$PWD/scripts/macos/c++.sh
      ;;
    *) echo "There is no archive for $2: use linux_amd64, linux_arm64, windows_amd64 or darwin_arm64." >&2 && return 1 ;;
  esac
}

# Runs go for that platform. The -L comes ahead of the package's own, and so of cgo/local.
target_go() { GOOS=$os GOARCH=$arch CGO_ENABLED=1 CC=$cc CGO_LDFLAGS=-L$PWD/cgo go "$@"; }

use_linux() {
  scripts/install-toolchain.sh "$1"
  tool=$1/bin/$processor-conda-linux-gnu sysroot=$1/$processor-conda-linux-gnu/sysroot
  cc=$tool-gcc cxx=$tool-g++
  local libraries
  libraries=$sysroot/lib64:$(dirname "$("$cc" -print-file-name=libgcc_s.so.1)")
  if [[ $arch == amd64 ]]; then
    runner=("$sysroot/lib64/ld-linux-x86-64.so.2" --library-path "$libraries")
  else
    # The default processor has nothing beyond ARMv8.0, so a newer instruction would show.
    runner=(qemu-aarch64 -cpu "${ARM64_CPU:-cortex-a72}" -L "$sysroot" -E "LD_LIBRARY_PATH=$libraries")
  fi
}
