#!/usr/bin/env bash
# Fails unless the committed archive is the one that `make prebuilt` wrote from today's sources.
set -euo pipefail
cd "$(dirname "$(dirname "$(readlink -f "$0")")")"
archive=cgo/libscoria_linux_amd64.a record=cgo/prebuilt_linux_amd64.go

fail() {
  echo "$1. Run 'make prebuilt', then commit $archive and $record." >&2
  exit 1
}

for file in "$archive" "$record"; do
  [[ -f $file ]] || fail "$file is missing"
done
grep -qxF "// Sources: $(bash scripts/source-hash.sh)" "$record" ||
  fail "The core's sources have changed since the archive was built"
grep -qF "\"$(sha256sum <"$archive" | cut -d' ' -f1)\"" "$record" ||
  fail "The archive is not the one that $record records"
echo "The prebuilt archive is current."
