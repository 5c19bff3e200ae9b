#!/usr/bin/env bash
# Writes the SPIR-V in $1 to $2 as a C string, which is half its size. Each word takes as few bytes as it needs: seven
# bits in each, lowest first, with the top bit set in all but the last.
set -euo pipefail
od -An -v -tu4 "$1" | awk '{
  printf "\""
  for (i = 1; i <= NF; i++) {
    for (word = $i + 0; word >= 128; word = int(word / 128)) printf "\\%o", 128 + word % 128
    printf "\\%o", word
  }
  print "\""
}' >"$2"
