#!/usr/bin/env bash
# Go's CC for darwin/arm64. Zig has a stub of libSystem alone, and stubs.sh writes those of the Mac's other libraries.
# Go asks for the version with -###, which would make `zig cc` leave an object file behind.
[[ " $* " == *' -### '* ]] && exec "$SCORIA_ZIG/zig" clang "$@"
# Given -lc++, Zig would link in a libc++ of its own.
exec "$SCORIA_ZIG/zig" cc -target aarch64-macos.12.0 -Wno-unused-command-line-argument \
  -I"$SCORIA_MACOS_STUBS" -L"$SCORIA_MACOS_STUBS" -F"$SCORIA_MACOS_STUBS" "${@/#-lc++/-lsystem-c++}"
