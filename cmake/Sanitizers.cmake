# Builds the core under a sanitizer, as a shared library in the build folder. make/safety.mk links Go tests with it.
# It needs Clang, which compiles the inline functions of a precompiled header only once. With that, no optimisation and
# one instruction set, it takes a fraction of the time of a release build.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "SCORIA_SANITIZE needs Clang")
endif()

set(support ${PROJECT_SOURCE_DIR}/tests/safety/native)
if(SCORIA_SANITIZE STREQUAL address)
  # Copies of the C++ runtime's type information differ across the library's boundary, which vptr and function compare.
  set(flags -fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all
            -fsanitize-address-use-after-return=never -D_GLIBCXX_ASSERTIONS -DSCORIA_ADDRESS_SANITIZER)
elseif(SCORIA_SANITIZE STREQUAL thread)
  set(flags -fsanitize=thread -fsanitize-ignorelist=${support}/elements.txt)
else()
  message(FATAL_ERROR "SCORIA_SANITIZE must be address or thread")
endif()
list(APPEND flags -O0 -gline-tables-only -w)

if(TARGET scoria_avx2)
  set(go_arch amd64)
  set(SCORIA_SANITIZE_ISA avx2 CACHE STRING "The one instruction set of a sanitized build")
else()
  set(go_arch arm64)
  set(SCORIA_SANITIZE_ISA baseline CACHE STRING "The one instruction set of a sanitized build")
endif()

add_library(scoria_sanitized SHARED ${support}/heap.cc ${support}/highway.cc)
set_target_properties(scoria_sanitized PROPERTIES OUTPUT_NAME scoria_linux_${go_arch} LINK_DEPENDS ${support}/exports.txt)
target_compile_options(scoria_sanitized PRIVATE ${flags})
target_link_options(scoria_sanitized PRIVATE -static-libstdc++ -Wl,--gc-sections -Wl,--wrap=aligned_alloc
                    -Wl,--version-script=${support}/exports.txt)

# Links the code of a target's precompiled header.
function(scoria_link_header target)
  set(header ${PROJECT_BINARY_DIR}/CMakeFiles/${target}.dir/cmake_pch.hxx.pch)
  add_custom_command(
    OUTPUT ${target}_header.o
    COMMAND ${CMAKE_CXX_COMPILER} ${flags} -fPIC -ffunction-sections -c ${header} -o ${target}_header.o
    DEPENDS ${header}
    VERBATIM)
  target_compile_options(${target} PRIVATE -fpch-codegen)
  target_sources(scoria_sanitized PRIVATE ${PROJECT_BINARY_DIR}/${target}_header.o)
endfunction()

# Every layer uses this one.
target_precompile_headers(scoria_base PRIVATE native/ops/compose.h native/autograd/recorder.h)
scoria_link_header(scoria_base)

# The other instruction sets lend their names to the chosen one.
set(aliases "namespace scoria::cpu {\nstruct Simd;\nnamespace ${SCORIA_SANITIZE_ISA} { const Simd& table(); }\n")
foreach(target ${SCORIA_OBJECTS})
  get_target_property(definitions ${target} COMPILE_DEFINITIONS)
  if(definitions MATCHES "SCORIA_ISA=([a-z0-9_]+)" AND NOT CMAKE_MATCH_1 STREQUAL SCORIA_SANITIZE_ISA)
    string(APPEND aliases "namespace ${CMAKE_MATCH_1} { const Simd& table() { return ${SCORIA_SANITIZE_ISA}::table(); } }\n")
    set_property(TARGET ${target} PROPERTY EXCLUDE_FROM_ALL ON)
  else()
    target_compile_options(${target} PRIVATE ${flags})
    if(NOT definitions MATCHES SCORIA_ISA)
      set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    endif()
    target_sources(scoria_sanitized PRIVATE $<FILTER:$<TARGET_OBJECTS:${target}>,EXCLUDE,cmake_pch>)
  endif()
endforeach()
if(TARGET scoria_avx512 AND NOT SCORIA_SANITIZE_ISA STREQUAL avx512)
  # Only a table that is named avx512 leads here.
  string(APPEND aliases "struct BrainLoops;\nnamespace avx512 { const BrainLoops& brainLoops(bool) { __builtin_trap(); } }\n")
endif()
file(CONFIGURE OUTPUT aliases.cc CONTENT "${aliases}}\n")
target_sources(scoria_sanitized PRIVATE ${PROJECT_BINARY_DIR}/aliases.cc)
