# Links the core and the C++ runtime into one archive in which only the C API is global, so that Go users need no C++
# toolchain, and a program with C++ of its own meets no clash.
include(CMakeDependentOption)

# Go's module cache must never change, and its folders end in a version.
if(PROJECT_SOURCE_DIR MATCHES "@v[0-9][^/]*$")
  set(in_module_cache ON)
endif()
cmake_dependent_option(SCORIA_STANDALONE "Build an installable libscoria.a, and write nothing among the sources" OFF
                       "NOT in_module_cache" ON)

# These names are the ones that cgo/link.go asks for.
if(SCORIA_STANDALONE OR NOT SCORIA_ARCH)
  set(archive_name libscoria.a)
else()
  set(archive_name libscoria_${SCORIA_OS}_${SCORIA_ARCH}.a)
endif()

if(SCORIA_STANDALONE)
  set(archive ${PROJECT_BINARY_DIR}/${archive_name})
  install(FILES ${archive} DESTINATION lib)
  install(FILES cgo/THIRD_PARTY_NOTICES.txt DESTINATION share/doc/scoria)
elseif(SCORIA_PREBUILT)
  set(archive ${PROJECT_SOURCE_DIR}/cgo/${archive_name})
  set(hash_file ${PROJECT_SOURCE_DIR}/cgo/prebuilt_${SCORIA_OS}_${SCORIA_ARCH}.go)
  set(hash_name prebuilt)
else()
  set(archive ${PROJECT_SOURCE_DIR}/cgo/local/${archive_name})
  set(hash_file ${PROJECT_SOURCE_DIR}/cgo/local_hash.go)
  set(hash_name local)
endif()

foreach(target ${SCORIA_OBJECTS})
  list(APPEND objects "$<FILTER:$<TARGET_OBJECTS:${target}>,EXCLUDE,cmake_pch>")
endforeach()

# An archive that would not change is not written, so another file records the time of the link.
file(GLOB archive_scripts scripts/archive.sh scripts/archive/*)
add_custom_command(
  OUTPUT linked
  BYPRODUCTS ${archive} ${hash_file}
  COMMAND
    ${CMAKE_COMMAND} -E env OS=${SCORIA_OS} CXX=${CMAKE_CXX_COMPILER} AR=${CMAKE_AR} NM=${CMAKE_NM}
    OBJCOPY=${CMAKE_OBJCOPY} HASH_FILE=${hash_file} HASH_NAME=${hash_name} bash
    ${PROJECT_SOURCE_DIR}/scripts/archive.sh ${archive} ${objects}
  COMMAND ${CMAKE_COMMAND} -E touch linked
  DEPENDS ${SCORIA_OBJECTS} ${objects} ${archive_scripts}
  COMMENT "Linking ${archive}"
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(scoria ALL DEPENDS linked)
