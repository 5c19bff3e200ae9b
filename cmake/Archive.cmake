# Links the core and the C++ runtime into one archive in which only the C API is global, so that Go users need no C++
# toolchain, and a program with C++ of its own meets no clash.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(go_arch amd64)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(go_arch arm64)
else()
  message(FATAL_ERROR "Scoria does not support ${CMAKE_SYSTEM_PROCESSOR}")
endif()

if(SCORIA_PREBUILT)
  set(archive ${PROJECT_SOURCE_DIR}/cgo/libscoria_linux_${go_arch}.a)
  set(hash_file ${PROJECT_SOURCE_DIR}/cgo/prebuilt_linux_${go_arch}.go)
  set(hash_name prebuilt)
else()
  set(archive ${PROJECT_SOURCE_DIR}/cgo/local/libscoria_linux_${go_arch}.a)
  set(hash_file ${PROJECT_SOURCE_DIR}/cgo/local_hash.go)
  set(hash_name local)
endif()

foreach(target ${SCORIA_OBJECTS})
  list(APPEND objects "$<FILTER:$<TARGET_OBJECTS:${target}>,EXCLUDE,cmake_pch>")
endforeach()

add_custom_command(
  OUTPUT ${archive} ${hash_file}
  COMMAND ${CMAKE_COMMAND} -E env CXX=${CMAKE_CXX_COMPILER} AR=${CMAKE_AR} NM=${CMAKE_NM} OBJCOPY=${CMAKE_OBJCOPY} bash
          ${PROJECT_SOURCE_DIR}/scripts/archive.sh ${archive} ${hash_file} ${hash_name} ${objects}
  DEPENDS ${SCORIA_OBJECTS} ${objects} ${PROJECT_SOURCE_DIR}/scripts/archive.sh
  COMMENT "Linking ${archive}"
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(scoria ALL DEPENDS ${archive} ${hash_file})
