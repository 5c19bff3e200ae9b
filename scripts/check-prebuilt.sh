#!/usr/bin/env bash
# usage: check-prebuilt.sh OS_ARCH...
# Fails unless each committed archive is the one that `make prebuilt` wrote from today's sources, and all are small enough.
set -euo pipefail
cd "$(dirname "$(dirname "$(readlink -f "$0")")")"
# What one rebuild may add to the repository.
most_compressed_bytes=10000000

fail() {
  echo "$1" >&2
  exit 1
}

for platform; do
  archive=cgo/libscoria_$platform.a record=cgo/prebuilt_$platform.go
  remedy="Run 'make prebuilt', then commit cgo/."
  for file in "$archive" "$record"; do
    [[ -f $file ]] || fail "$file is missing. $remedy"
  done
  grep -qxF "// Sources: $(bash scripts/source-hash.sh)" "$record" ||
    fail "The core's sources have changed since $archive was built. $remedy"
  grep -qF "\"$(sha256sum <"$archive" | cut -d' ' -f1)\"" "$record" ||
    fail "$archive is not the one that $record records. $remedy"
done

bytes=$(gzip -c cgo/libscoria_*.a | wc -c)
((bytes < most_compressed_bytes)) || fail "The archives compress to $bytes bytes, and must stay under $most_compressed_bytes."
echo "The archives are current, and compress to $bytes bytes."
