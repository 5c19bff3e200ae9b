// Stops a build that could not link, with one message that says what to do.
#include <stdlib.h>  // for glibc's version

#if defined(__x86_64__)
#define SCORIA_COMMITTED "libscoria_linux_amd64.a"
#define SCORIA_LOCAL "local/libscoria_linux_amd64.a"
#elif defined(__aarch64__)
#define SCORIA_COMMITTED "libscoria_linux_arm64.a"
#define SCORIA_LOCAL "local/libscoria_linux_arm64.a"
#else
#define SCORIA_LOCAL "local/libscoria.a"
#endif

// clang-format off
#if !defined(__linux__) || !defined(__LP64__) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Scoria needs 64-bit little-endian Linux. Elsewhere, use a Linux container or virtual machine."
#elif defined(SCORIA_SOURCE) || __has_include(SCORIA_LOCAL)
// The core was built from source.
#elif !defined(SCORIA_COMMITTED) || __GLIBC__ != 2 || __GLIBC_MINOR__ < 28
#error "Scoria is prebuilt only for amd64 and arm64 with glibc 2.28 or later. Build its core with CMake, then use -tags scoria_source: see docs/install.md in the module."
#elif !__has_include(SCORIA_COMMITTED)
#error "Scoria's archive, cgo/libscoria_linux_ARCH.a, is missing. Run 'go mod vendor' again and let no ignore file drop *.a; or, in a checkout, restore it with git or run 'make build'."
#endif
// clang-format on
