#!/usr/bin/env bash
# usage: install-golangci-lint.sh PATH    Puts the pinned golangci-lint there, unless one is there already.
set -euo pipefail
program=$1 version=2.12.2
[[ -x $program ]] && exit 0

bin=$(dirname "$program")
environment=$(dirname "$bin")/golangci-lint
mkdir -p "$bin"
# conda-forge's binary arrives in seconds; compiling takes minutes.
if type -P micromamba >/dev/null && micromamba create -y -q -p "$environment" -c conda-forge "golangci-lint=$version"; then
  ln -sf "$environment/bin/golangci-lint" "$program"
else
  GOBIN=$bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
fi
