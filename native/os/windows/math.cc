// MinGW's own functions use the x87, whose powers are inexact and whose sine of a large angle is simply wrong. These
// take their names, and call the C library that every Windows 10 has. The archive keeps them to itself.
#include "os/windows/win32.h"

namespace scoria::os {
namespace {

template <class Function>
Function* systemFunction(const char* name) {
  HMODULE library = LoadLibraryExW(L"ucrtbase.dll", nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
  return reinterpret_cast<Function*>(reinterpret_cast<void*>(GetProcAddress(library, name)));
}

}  // namespace

#define SCORIA_FORWARD(Real, name, parameters, arguments)                 \
  Real system_##name parameters asm(#name);                               \
  Real system_##name parameters {                                         \
    static auto* const function = systemFunction<Real parameters>(#name); \
    return function arguments;                                            \
  }
#define SCORIA_UNARY(name) SCORIA_FORWARD(double, name, (double x), (x)) SCORIA_FORWARD(float, name##f, (float x), (x))
#define SCORIA_BINARY(name)                                  \
  SCORIA_FORWARD(double, name, (double x, double y), (x, y)) \
  SCORIA_FORWARD(float, name##f, (float x, float y), (x, y))

SCORIA_UNARY(sin)
SCORIA_UNARY(cos)
SCORIA_UNARY(tan)
SCORIA_UNARY(tanh)
SCORIA_UNARY(exp)
SCORIA_UNARY(exp2)
SCORIA_UNARY(log)
SCORIA_UNARY(erf)
SCORIA_BINARY(pow)
SCORIA_BINARY(atan2)

}  // namespace scoria::os
