#!/usr/bin/env bash
# usage: install-packages.sh PACKAGE...    Installs those of the Debian packages that are missing.
set -euo pipefail

if ! type -P apt-get dpkg-query >/dev/null; then
  echo "This system has no apt-get. Assuming that it has its own equivalents of: $*" >&2
  exit 0
fi

missing=()
for package; do
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
if ((EUID != 0)); then
  if ! type -P sudo >/dev/null; then
    echo "Packages are missing. As root, run: apt-get install ${missing[*]}" >&2
    exit 1
  fi
  as_root=(sudo "${as_root[@]}")
fi
echo "Installing ${missing[*]}"
"${as_root[@]}" apt-get -qq update
"${as_root[@]}" apt-get -qq install --no-install-recommends "${missing[@]}"
