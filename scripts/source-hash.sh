#!/usr/bin/env bash
# Prints one hash of everything that goes into the archive.
set -euo pipefail
cd "$(dirname "$(dirname "$(readlink -f "$0")")")"
find native cmake CMakeLists.txt scripts/{archive,prebuilt,install-toolchain}.sh scripts/archive \
  scripts/macos/c++.sh scripts/zig-requirements.txt -type f \
  -not -path 'native/tests/*' -not -name '*.go' -not -name '*.pyc' -not -name Tests.cmake -not -name Sanitizers.cmake -print0 |
  LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum | cut -d' ' -f1
