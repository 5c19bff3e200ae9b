# The library carries the text of its C headers, which cgo/match.go compares with the Go code's own copy.
file(GLOB api_headers CONFIGURE_DEPENDS native/include/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${api_headers})
foreach(header ${api_headers})
  file(READ ${header} text)
  string(APPEND api_text "${text}")
endforeach()

file(CONFIGURE OUTPUT headers.cc @ONLY CONTENT [[
// NOLINTNEXTLINE
extern "C" __attribute__((visibility("default"))) const char scoria_headers[] = R"scoria(@api_text@)scoria";
]])
add_library(scoria_headers OBJECT ${PROJECT_BINARY_DIR}/headers.cc)
list(APPEND SCORIA_OBJECTS scoria_headers)
