#!/usr/bin/env bash
# usage: prefix.sh CC    Makes the Wine prefix that WINEPREFIX names, unless it exists.
# Wine 8 lacks ProcessPrng, without which no Go program starts.
set -euo pipefail
library=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
[[ -f $library ]] && exit 0
"$(dirname "$0")/../install-packages.sh" wine wine64
WINEDLLOVERRIDES='mscoree,mshtml=' wine wineboot --init
"$1" -shared -o "$library" -x c - -ladvapi32 <<'C'
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID data, ULONG bytes);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T bytes) { return SystemFunction036(data, bytes); }
C
