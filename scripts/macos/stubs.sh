#!/usr/bin/env bash
# usage: stubs.sh FOLDER
# Writes there what a linker must know of the Mac's libraries: their paths, and the names that they define. Go's source
# declares the names that it needs. Those of libc++.txt are all in macOS 12, and the link fails if the core needs another.
set -euo pipefail
folder=$1

# usage: stub FILE LIBRARY <NAMES
stub() {
  mkdir -p "$(dirname "$folder/$1")"
  cat >"$folder/$1" <<TBD
--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos ]
install-name: '$2'
exports:
  - targets: [ arm64-macos ]
    symbols: [ $(sort -u | paste -sd,) ]
...
TBD
}

stub_for_go() {
  grep -rhF "\"$2\"" "$(go env GOROOT)"/src/{crypto/x509/internal,internal/syscall/unix} |
    awk '$1 == "//go:cgo_import_dynamic" { print "_" $3 }' | stub "$1" "$2"
}

stub libsystem-c++.tbd /usr/lib/libc++.1.dylib <"$(dirname "$0")/libc++.txt"
stub_for_go libresolv.tbd /usr/lib/libresolv.9.dylib
for name in CoreFoundation Security; do
  stub_for_go "$name.framework/$name.tbd" "/System/Library/Frameworks/$name.framework/Versions/A/$name"
done

# Prometheus' client calls one function of a header that Zig lacks.
mkdir -p "$folder/mach"
cat >"$folder/mach/mach_vm.h" <<'C'
#include <mach/mach.h>
kern_return_t mach_vm_region(vm_map_t, mach_vm_address_t*, mach_vm_size_t*, vm_region_flavor_t, vm_region_info_t,
                             mach_msg_type_number_t*, mach_port_t*);
C
