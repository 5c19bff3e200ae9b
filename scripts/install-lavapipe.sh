#!/usr/bin/env bash
# usage: install-lavapipe.sh FOLDER
# Installs conda-forge's lavapipe and validation layer there, and prints the variable that chooses the driver. Unlike
# Debian 12's, it has cooperative matrices, and does not optimise a shader again for each engine.
set -euo pipefail
folder=$(readlink -m "$1")
[[ -d $folder/lib ]] ||
  micromamba create -y -q -p "$folder" -c conda-forge mesa-lavapipe=26.2 vulkan-validation-layers >&2
echo "VK_ICD_FILENAMES=$(echo "$folder"/share/vulkan/icd.d/lvp_icd*.json)"
