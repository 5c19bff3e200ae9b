#!/usr/bin/env bash
# usage: prebuilt.sh TOOLCHAIN_FOLDER OS_ARCH...
# Builds the committed archives. Linux's toolchain is pinned and aims at glibc 2.28: Debian's would tie users to a newer one.
set -euo pipefail
toolchain=$(readlink -m "$1")
shift
cd "$(dirname "$(dirname "$(readlink -f "$0")")")"
source scripts/targets.sh
scripts/install-toolchain.sh "$toolchain"

# Only these of the toolchain's headers are for every platform.
mkdir -p build/prebuilt-include
ln -sf "$toolchain"/include/{hwy,vulkan,vk_video} build/prebuilt-include

for platform; do
  use_target "$toolchain" "$platform"
  tools=(-DCMAKE_AR="${tool:-}-ar" -DCMAKE_NM="${tool:-}-nm" -DCMAKE_OBJCOPY="${tool:-}-objcopy")
  [[ $os == windows ]] && scripts/install-packages.sh g++-mingw-w64-x86-64-posix
  [[ $os == darwin ]] && tools=(-DCMAKE_AR="$PWD/scripts/macos/ar.sh" -DCMAKE_{RANLIB,INSTALL_NAME_TOOL}="$(type -P true)")
  env -u CXXFLAGS -u LDFLAGS cmake -B "build/prebuilt-$platform" -G Ninja -DSCORIA_PREBUILT=ON -DSCORIA_UNITY=ON \
    -DCMAKE_SYSTEM_NAME="${os^}" -DCMAKE_SYSTEM_PROCESSOR="$processor" -DCMAKE_CXX_COMPILER="$cxx" "${tools[@]}" \
    -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY -DSCORIA_GLSLANG="$toolchain/bin/glslang" \
    -D{SCORIA_VULKAN_INCLUDE,HIGHWAY_INCLUDE_DIR}="$PWD/build/prebuilt-include"
  # This forces the link, which records a hash of all the sources: some of them reach no object.
  rm -f "build/prebuilt-$platform/linked"
  cmake --build "build/prebuilt-$platform" --parallel "$(nproc)"
done
