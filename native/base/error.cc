#include "base/error.h"

#include <cstdio>

#include "base/dims.h"

namespace scoria {

void appendText(std::string& text, const Dims& dims) {
  text += '[';
  for (int i = 0; i < dims.size(); ++i) {
    if (i > 0) text += ' ';
    text += std::to_string(dims[i]);
  }
  text += ']';
}

void appendText(std::string& text, double number) {
  std::array<char, 32> digits{};
  std::snprintf(digits.data(), digits.size(), "%g", number);
  text += digits.data();
}

}  // namespace scoria
