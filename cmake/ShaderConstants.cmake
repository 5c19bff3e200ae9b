# Writes the core's lists as GLSL, so that the shaders keep no copies of them.

# Gives the entries of a header's list: what stands inside each X(...) whose second field is a number.
function(scoria_read_list entries header)
  set(path ${PROJECT_SOURCE_DIR}/native/base/${header})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  string(REGEX MATCHALL "X\\([A-Za-z0-9_]+, [0-9, ]+\\)" found "${text}")
  list(TRANSFORM found REPLACE "X\\((.*)\\)" "\\1")
  set(${entries} ${found} PARENT_SCOPE)
endfunction()

scoria_read_list(dtypes dtype.h)
set(number 0)
set(size_logs 0)
foreach(dtype ${dtypes})
  string(REGEX MATCH "(.+), (.+)" fields ${dtype})
  string(APPEND dtype_constants "const uint k${CMAKE_MATCH_1} = ${number};\n")
  string(FIND 1248 ${CMAKE_MATCH_2} log)
  math(EXPR size_logs "${size_logs} | (${log} << (2 * ${number}))")
  math(EXPR number "${number} + 1")
endforeach()
file(CONFIGURE OUTPUT ${shader_output}/dtypes.glsl @ONLY CONTENT [[
@dtype_constants@
// Two bits for each dtype: the logarithm of its size.
const uint kDTypeSizeLogs = @size_logs@u;
]])

scoria_read_list(formats format.h)
foreach(format ${formats})
  string(REGEX MATCH "(.+), (.+), (.+), (.+)" fields ${format})
  string(APPEND format_constants "const uint kFormat${CMAKE_MATCH_1} = ${CMAKE_MATCH_2};\n")
  string(APPEND block_lengths "format == ${CMAKE_MATCH_2} ? ${CMAKE_MATCH_3}u : ")
  string(APPEND block_bytes "format == ${CMAKE_MATCH_2} ? ${CMAKE_MATCH_4} : ")
endforeach()
file(CONFIGURE OUTPUT ${shader_output}/formats.glsl @ONLY CONTENT [[
@format_constants@
#define BLOCK_LENGTH_OF(format) (@block_lengths@1u)
#define BLOCK_BYTES_OF(format) (@block_bytes@1)
]])

list(APPEND shader_includes ${shader_output}/dtypes.glsl ${shader_output}/formats.glsl)
