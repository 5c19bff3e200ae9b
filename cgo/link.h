// Stops a build that could not link, with one message that says what to do.
#include <stdlib.h>  // for glibc's version

#if defined(_WIN32)
#define SCORIA_COMMITTED "libscoria_windows_amd64.a"
#elif defined(__APPLE__)
#define SCORIA_COMMITTED "libscoria_darwin_arm64.a"
#elif defined(__x86_64__)
#define SCORIA_COMMITTED "libscoria_linux_amd64.a"
#define SCORIA_LOCAL "local/libscoria_linux_amd64.a"
#else
#define SCORIA_COMMITTED "libscoria_linux_arm64.a"
#define SCORIA_LOCAL "local/libscoria_linux_arm64.a"
#endif
#ifndef SCORIA_LOCAL
#define SCORIA_LOCAL SCORIA_COMMITTED
#endif

// clang-format off
#if __SIZEOF_POINTER__ != 8 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Scoria needs a 64-bit little-endian processor, and a C compiler for it."
#elif defined(SCORIA_SOURCE) || __has_include(SCORIA_LOCAL)
// The core was built from source.
#elif defined(__GLIBC__) && __GLIBC_MINOR__ < 28
#error "Scoria is prebuilt only for musl and for glibc 2.28 or later. Build its core with CMake, then use -tags scoria_source: see docs/install.md in the module."
#elif !__has_include(SCORIA_COMMITTED)
#error "Scoria's archive, cgo/libscoria_OS_ARCH.a, is missing. Run 'go mod vendor' again and let no ignore file drop *.a; or, in a checkout, restore it with git or run 'make build'."
#endif
// clang-format on
