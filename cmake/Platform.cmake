# Refuses the platforms that the core cannot run on. It sets SCORIA_OS to Go's name for the system, and SCORIA_ARCH to
# Go's name for a processor that has kernels of its own. On any other that stays empty.
if(NOT CMAKE_SYSTEM_NAME MATCHES "^(Linux|Darwin|Windows)$"
   OR MSVC
   OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8
   OR CMAKE_CXX_BYTE_ORDER STREQUAL BIG_ENDIAN)
  message(FATAL_ERROR "Scoria needs Linux, macOS, or Windows with MinGW-w64, on a 64-bit little-endian processor.")
endif()

string(TOLOWER ${CMAKE_SYSTEM_NAME} SCORIA_OS)
if(WIN32)
  set(SCORIA_OS_FOLDER windows)
  # Windows' unwinder keeps GCC from aligning the stack beyond 16 bytes, yet GCC spills wider vectors as if it had.
  add_compile_options(-Wa,-muse-unaligned-vector-move -Wa,-mbig-obj)
else()
  set(SCORIA_OS_FOLDER posix)
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(SCORIA_ARCH amd64)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(SCORIA_ARCH arm64)
else()
  message(STATUS "Scoria is untested on ${CMAKE_SYSTEM_PROCESSOR}: its CPU kernels will be plain loops")
endif()
