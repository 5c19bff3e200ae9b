#!/usr/bin/env bash
# usage: compare-training.sh TOOLCHAIN_FOLDER
# Fails unless five training steps under Wine reach the loss that they reach here, within 1e-3.
set -euo pipefail
toolchain=$(readlink -m "$1")
cd "$(dirname "$(readlink -f "$0")")/../.."
source scripts/targets.sh
use_target "$toolchain" windows_amd64
scripts/windows/prefix.sh "$cc"
mkdir -p build
target_go build -o build/scoria.exe ./cmd/scoria

loss() { "$@" train --device cpu --steps 5 --text docs/architecture.md --json | sed -nE 's/.*"val_loss": ?([0-9.]+).*/\1/p'; }
linux=$(loss go run ./cmd/scoria) windows=$(loss wine build/scoria.exe)
echo "The loss is $linux on Linux and $windows on Windows."
awk -v a="$linux" -v b="$windows" 'BEGIN { exit !(a > 0 && (a - b) ^ 2 < 1e-6) }'
