#!/usr/bin/env bash
# usage: install.sh FOLDER
# Unpacks there AMD's Mesa driver and the shim that pretends a chip, from Debian 12's backports. The system keeps its own.
set -euo pipefail
folder=$(readlink -m "$1")
[[ ! -e $folder/complete ]] || exit 0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial "$folder"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian bookworm-backports main" >sources
apt=(apt-get -qq -oDir::Etc::SourceList="$work/sources" -oDir::Etc::SourceParts=- -oDir::State::Lists="$work/lists"
  -oDir::Cache="$work" -oAPT::Sandbox::User="$(id -un)")
"${apt[@]}" update
"${apt[@]}" download {mesa-drm-shim,mesa-vulkan-drivers,libdrm-amdgpu1,libdrm2}/bookworm-backports
for package in *.deb; do dpkg -x "$package" "$folder"; done
touch "$folder/complete"
