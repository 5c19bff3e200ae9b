# Writes the core's lists as GLSL, so that the shaders keep no copies of them.
set(dtype_header ${PROJECT_SOURCE_DIR}/native/base/dtype.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${dtype_header})
file(READ ${dtype_header} text)
string(REGEX MATCHALL "X\\([A-Za-z0-9]+, [1248]\\)" dtypes "${text}")
set(number 0)
set(size_logs 0)
foreach(dtype ${dtypes})
  string(REGEX MATCH "\\((.+), (.)" fields ${dtype})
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
list(APPEND shader_includes ${shader_output}/dtypes.glsl)
