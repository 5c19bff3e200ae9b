#!/usr/bin/env bash
# Compiles for macOS 12, the oldest that Go supports, with Zig's Clang and headers. `zig c++` would assume Zig's own libc++.
# Programs link the system's, so the headers are told to refuse whatever that of macOS 12 lacks.
lib=$SCORIA_ZIG/lib
exec "$SCORIA_ZIG/zig" clang --driver-mode=g++ -target arm64-apple-macos12 -nostdinc -Werror=unguarded-availability \
  -isystem "$lib/libcxx/include" -isystem "$lib/libcxxabi/include" -isystem "$lib/include" \
  -isystem "$lib/libc/include/any-macos-any" -ffile-prefix-map="$lib"=zig \
  -D_LIBCPP_ABI_VERSION=1 -D_LIBCPP_ABI_NAMESPACE=__1 -D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE \
  -D_LIBCPP_PSTL_BACKEND_SERIAL \
  -D_LIBCPP_HAS_{VENDOR_AVAILABILITY_ANNOTATIONS,THREADS,MONOTONIC_CLOCK,TERMINAL,FILESYSTEM,RANDOM_DEVICE}=1 \
  -D_LIBCPP_HAS_{LOCALIZATION,UNICODE,WIDE_CHARACTERS}=1 "$@"
