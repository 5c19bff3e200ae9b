#!/usr/bin/env bash
# usage: release.sh TOOLCHAIN_FOLDER OS_ARCH...
# Builds the command from the committed archives into dist/release, with the notices that go with it, and checksums.
set -euo pipefail
toolchain=$(readlink -m "$1")
shift
cd "$(dirname "$(dirname "$(readlink -f "$0")")")"
source scripts/targets.sh
out=dist/release
rm -rf "$out"
mkdir -p "$out"

# usage: build FILE LINKER_FLAGS
build() {
  echo "Building $out/$1"
  target_go build -trimpath -tags "$tags" -ldflags "-s -w $2" -o "$out/$1" ./cmd/scoria
}

modules=
for platform; do
  use_target "$toolchain" "$platform"
  tags=
  case $os in
    linux)
      tags=netgo,osusergo
      build "scoria_$platform" ''
      build "scoria_${platform}_static" '-extldflags -static'
      ;;
    windows) build "scoria_$platform.exe" '' ;;
    darwin) build "scoria_$platform" '' ;;
  esac
  modules+=$(target_go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/scoria)$'\n'
done

{
  cat cgo/THIRD_PARTY_NOTICES.txt
  printf '\n\nThe static programs hold glibc 2.28 (https://sourceware.org/glibc), under the GNU LGPL 2.1 or later.\n'
  sort -u <<<"${modules}Go $(go env GOROOT)" | while read -r name folder; do
    printf '\n\n%s\n%s\n\n' "$name" "${name//?/-}"
    find "$folder" -maxdepth 1 \( -iname 'licen[sc]e*' -o -name 'NOTICE*' \) -type f | sort | xargs -rd '\n' cat
  done
} >"$out/THIRD_PARTY_NOTICES.txt"
(cd "$out" && sha256sum -- * | tee SHA256SUMS)
