#!/usr/bin/env bash
# Fails if `go generate` changes or adds a Go file.
set -euo pipefail
cd "$(dirname "$(dirname "$(readlink -f "$0")")")"

hashes() { find . -name '*.go' -print0 | LC_ALL=C sort -z | xargs -0 sha256sum; }

before=$(hashes)
go generate ./...
if ! changes=$(diff <(echo "$before") <(hashes)); then
  echo "Generated files were out of date. They are now rewritten; commit them:" >&2
  sed -nE 's/^> [0-9a-f]+ //p' <<<"$changes" >&2
  exit 1
fi
echo "The generated files are current."
