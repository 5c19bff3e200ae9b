# Refuses the platforms that the core cannot run on, and sets SCORIA_ARCH to Go's name for a processor that has kernels
# of its own. On any other it stays empty.
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux
   OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8
   OR CMAKE_CXX_BYTE_ORDER STREQUAL BIG_ENDIAN)
  message(FATAL_ERROR "Scoria needs 64-bit little-endian Linux. Elsewhere, use a Linux container or virtual machine.")
endif()

set(SCORIA_OS_FOLDER posix)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(SCORIA_ARCH amd64)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(SCORIA_ARCH arm64)
else()
  message(STATUS "Scoria is untested on ${CMAKE_SYSTEM_PROCESSOR}: its CPU kernels will be plain loops")
endif()
