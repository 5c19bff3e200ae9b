// Under a sanitizer Highway checks its assertions, and calls this part of a library that the core does not link.
#include <cstdio>
#include <cstdlib>

namespace hwy {

[[noreturn]] void Abort(const char* file, int line, const char* format, ...) {
  std::fprintf(stderr, "%s:%d: %s\n", file, line, format);
  std::abort();
}

}  // namespace hwy
