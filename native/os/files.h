// Small files, by paths in UTF-8. The C++ library's streams and paths would add a megabyte to the archive.
#pragma once

#include <string>

namespace scoria::os {

// Empty unless it is a regular file of at most that size.
std::string readFile(const std::string& path, size_t mostBytes);
// Makes the folders above it. Readers see the old content or the new, and of several writers the last one wins.
bool replaceFile(const std::string& path, std::string_view content);
bool appendToFile(const std::string& path, std::string_view content);

}  // namespace scoria::os
