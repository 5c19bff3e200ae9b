#!/usr/bin/env bash
# usage: pack.sh BUILD_FOLDER KIT_FOLDER
# Writes the kit: run.sh, and one archive of all that it runs. The build must hold libscoria.a and scoria_tests.
set -euo pipefail
build=$(readlink -m "$1") kit=$(readlink -m "$2")
cd "$(dirname "$(readlink -f "$0")")/../.."
limit_mb=30
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$kit" "$stage"/{bin,bench,lib,tests,goroot/src/testdata}

# The programs share one copy of the core.
cc -shared -s -o "$stage/lib/libscoria.so" -Wl,--whole-archive "$build/libscoria.a" -Wl,--no-whole-archive -lm -ldl -lpthread
export LIBRARY_PATH=$stage/lib GOFLAGS="${GOFLAGS-} -tags=scoria_source"
go build -ldflags='-s -w' -o "$stage/bin/" ./cmd/scoria ./cmd/internal/benchworker
strip -o "$stage/bin/native.test" "$build/scoria_tests"
cp bench/*.py "$stage/bench"
# The default text for training, which a machine without Go lacks.
cp "$(go env GOROOT)/src/testdata/Isaac.Newton-Opticks.txt" "$stage/goroot/src/testdata"

# The packages that test Vulkan. Those of cmd/ need the go command, and the others left out run no kernel of their own.
git grep -lE 'enginetest\.Each|"vulkan"' -- '*_test.go' ':!cmd' ':!examples' ':!tests/'{install,layers,models,openai} \
  ':!oa/'{gonum,loader,npy,safetensors,serve} ':!internal/spmd' ':!tenzr/mpi' | xargs dirname | sort -u >"$stage/packages"
while read -r package; do
  go test -c -vet=off -ldflags='-s -w' -o "$stage/tests/$package/go.test" "./$package"
done <"$stage/packages"
git ls-files -z --cached --others --exclude-standard '*/testdata/*' | xargs -0 -r cp --parents -t "$stage/tests"
# The test that every op has a row reads these.
cp --parents -t "$stage/tests" oa/*.go

# Containers often have a driver but not these loaders. NVIDIA's Vulkan driver needs the OpenGL ones.
loaders=(libvulkan1 libglvnd0 libegl1 libopengl0 libglx0 libgl1 libgles2)
scripts/install-packages.sh xz-utils "${loaders[@]}"
for package in "${loaders[@]}"; do
  dpkg -L "$package" | grep -E '\.so\.[0-9]+$' | xargs cp -L -t "$stage/lib"
  cp "/usr/share/doc/$package/copyright" "$stage/lib/$package.copyright" 2>/dev/null || true
done

# A dictionary larger than a program lets xz find what it shares with the one before.
tar -C "$stage" --sort=name -c . | xz --threads=1 --lzma2=preset=6,dict=128MiB >"$kit/kit.tar.xz"
cp scripts/gpu-kit/run.sh "$kit"
size_mb=$(($(stat -c %s "$kit/kit.tar.xz") / 1000000 + 1))
if ((size_mb >= limit_mb)); then
  echo "The kit takes $size_mb MB, and must stay under $limit_mb." >&2
  exit 1
fi
echo "Wrote $kit ($size_mb MB). Copy it to the GPU machine and run run.sh there."
