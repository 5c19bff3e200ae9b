#!/usr/bin/env bash
# Does what a new user does: trains from a copy of the tree that has no local build, so Go links the committed archive.
set -euo pipefail
cd "$(dirname "$(dirname "$(readlink -f "$0")")")"
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT

git ls-files -z | tar --null --files-from - --ignore-failed-read -c | tar -x -C "$copy"
cd "$copy"
# CXX=false shows that no C++ compiler is needed.
CXX=false go build -o scoria ./cmd/scoria
./scoria devices
./scoria train --device cpu --steps 3 --json | tail -n 1 | grep '"val_loss"'
