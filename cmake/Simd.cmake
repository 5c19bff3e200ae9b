# Compiles native/cpu/simd once for each instruction set.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
file(GLOB simd_sources CONFIGURE_DEPENDS native/cpu/simd/*.cc)

# Highway 1.0 keeps its shuffle tables in local arrays, which GCC would otherwise copy on every use.
set_source_files_properties(native/cpu/simd/sort.cc PROPERTIES COMPILE_OPTIONS -fmerge-all-constants
                                                               SKIP_PRECOMPILE_HEADERS ON)

function(scoria_instruction_set name)
  add_library(scoria_${name} OBJECT ${simd_sources})
  target_include_directories(scoria_${name} SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
  # Without the last definition Highway silently falls back to SSSE3, because x86-64-v3 lacks AES.
  target_compile_definitions(scoria_${name} PRIVATE SCORIA_ISA=${name} HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES)
  target_compile_options(scoria_${name} PRIVATE -O3 -fwrapv -fno-strict-aliasing -fno-trapping-math ${ARGN})
  target_precompile_headers(scoria_${name} PRIVATE <algorithm> <cmath> <string> <variant> <vector> <hwy/highway.h>)
  set(SCORIA_OBJECTS ${SCORIA_OBJECTS} scoria_${name} PARENT_SCOPE)
endfunction()

# These come last and in rising order. The linker keeps the first copy of a shared inline function, so no object ends
# up calling a copy built for a higher instruction set than its own.
if(SCORIA_ARCH STREQUAL amd64)
  scoria_instruction_set(baseline -march=x86-64-v2)
  scoria_instruction_set(avx2 -march=x86-64-v3)
  # GCC 12 wrongly warns of the undefined lanes in its own AVX-512 intrinsics.
  scoria_instruction_set(avx512 -march=x86-64-v4 -mprefer-vector-width=512 -Wno-maybe-uninitialized -Wno-uninitialized)
elseif(APPLE)
  # Every Mac with an Arm processor has at least this one's instructions.
  scoria_instruction_set(baseline -mcpu=apple-m1)
elseif(SCORIA_ARCH STREQUAL arm64)
  # Scheduling before register allocation would spill the GEMM's tile.
  scoria_instruction_set(baseline -march=armv8-a -fno-schedule-insns)
else()
  # The kernels need vectors of a fixed size and at least four lanes, which Highway can make from plain loops.
  scoria_instruction_set(baseline -DHWY_COMPILE_ONLY_EMU128 -UHWY_COMPILE_ONLY_STATIC -DHWY_BROKEN_EMU128=0)
endif()
