cmake_minimum_required(VERSION 3.20)
project(scoria LANGUAGES CXX)

option(SCORIA_PREBUILT "Write the committed archive instead of the local one" OFF)
option(SCORIA_UNITY "Compile each layer as one unit: far quicker from nothing, and slower after one edit" OFF)
option(SCORIA_WERROR "Treat warnings as errors" OFF)
option(SCORIA_QUICK "Optimise only the inner loops fully, for a build that is tested once" OFF)

include(cmake/Platform.cmake)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(SCORIA_QUICK)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")
  # These two unroll into a fifth of the whole build's time.
  set_source_files_properties(native/cpu/simd/unpack.cc native/cpu/simd/ordered_dots.cc
                              PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
endif()
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Contraction is off so that a fused chain rounds exactly as its separate ops do.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno
                    -ffunction-sections -fdata-sections -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.)
# GCC would clear and copy shapes with string instructions, which take longer to start than a small op takes to run.
if(SCORIA_ARCH STREQUAL amd64 AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign
                      -mmemcpy-strategy=vector_loop:512:noalign,libcall:-1:noalign)
endif()
if(SCORIA_WERROR)
  add_compile_options(-Werror)
endif()
include_directories(native)

# Parsing these is about half of the time that most files take to compile.
set(SCORIA_COMMON_HEADERS <algorithm> <array> <atomic> <bit> <chrono> <cmath> <functional> <map> <memory> <mutex>
                          <optional> <span> <string> <thread> <unordered_map> <variant> <vector>)

# One object library for each layer.
function(scoria_layer name)
  file(GLOB sources CONFIGURE_DEPENDS native/${name}/*.cc native/${name}/${SCORIA_OS_FOLDER}/*.cc)
  add_library(scoria_${name} OBJECT ${sources})
  if(SCORIA_UNITY AND NOT SCORIA_SANITIZE)
    set_target_properties(scoria_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  elseif(name STREQUAL base)
    target_precompile_headers(scoria_base PRIVATE ${SCORIA_COMMON_HEADERS})
  else()
    target_precompile_headers(scoria_${name} REUSE_FROM scoria_base)
  endif()
  set(SCORIA_OBJECTS ${SCORIA_OBJECTS} scoria_${name} PARENT_SCOPE)
endfunction()

# The linker keeps the first copy of a shared inline function, so the layer that may be built for size comes last.
foreach(layer base os kernel cpu runtime ops autograd capi vulkan)
  scoria_layer(${layer})
endforeach()

# It only describes work. Built for size, it takes less time and keeps the archives small.
if(SCORIA_UNITY AND NOT SCORIA_SANITIZE)
  target_compile_options(scoria_vulkan PRIVATE -Os)
endif()

include(cmake/Headers.cmake)
include(cmake/Simd.cmake)
include(cmake/Vulkan.cmake)
if(SCORIA_SANITIZE)
  include(cmake/Sanitizers.cmake)
  return()
endif()
include(cmake/Archive.cmake)
include(cmake/Tests.cmake)
