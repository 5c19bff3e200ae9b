#!/usr/bin/env bash
# Writes the SPIR-V in $1 to $2 as a C string, which is a third of its size and compresses well. spirvOf undoes it.
#
# Of the names, only those of functions are kept. An operand becomes its difference from the last one that had its opcode
# and place, with the sign in the lowest bit. Then each word takes as few bytes as it needs: seven bits in each, lowest
# first, with the top bit set in all but the last.
set -euo pipefail
od -An -v -tu4 "$1" | awk '
  function put(word) {
    for (; word >= 128; word = int(word / 128)) printf "\\%o", 128 + word % 128
    printf "\\%o", word
  }
  function namesFunction(at, count,    i, word) {
    for (i = 2; i < count; i++) for (word = words[at + i]; word > 0; word = int(word / 256)) if (word % 256 == 40) return 1
    return 0
  }
  { for (i = 1; i <= NF; i++) words[total++] = $i + 0 }
  END {
    printf "\""
    for (at = 0; at < 5; at++) put(words[at])
    for (; at < total; at += count) {
      count = int(words[at] / 65536)
      opcode = words[at] % 65536
      if (opcode == 6 || opcode == 5 && !namesFunction(at, count)) continue
      printf "\"\n\""
      put(words[at])
      for (i = 1; i < count; i++) {
        place = opcode % 256 * 8 + i % 8
        change = (words[at + i] - last[place] + 2 ^ 32) % 2 ^ 32
        last[place] = words[at + i]
        put(change < 2 ^ 31 ? 2 * change : 2 * (2 ^ 32 - change) - 1)
      }
    }
    print "\""
  }' >"$2"
