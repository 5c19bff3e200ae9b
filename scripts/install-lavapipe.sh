#!/usr/bin/env bash
# usage: install-lavapipe.sh FOLDER
# Installs conda-forge's lavapipe and validation layer there, and prints the variables that choose them. Unlike Debian
# 12's, this driver has cooperative matrices, and does not optimise a shader again for each engine.
set -euo pipefail
folder=$(readlink -m "$1")
[[ -d $folder/lib ]] ||
  micromamba create -y -q -p "$folder" -c conda-forge mesa-lavapipe=26.2 vulkan-validation-layers >&2
layers=$folder/share/vulkan/explicit_layer.d
# The manifest names its library without a path, and LD_LIBRARY_PATH would reach every other program too.
sed -i "s|\"libVkLayer|\"$folder/lib/libVkLayer|" "$layers/VkLayer_khronos_validation.json"
echo "VK_ICD_FILENAMES=$(echo "$folder"/share/vulkan/icd.d/lvp_icd*.json) VK_LAYER_PATH=$layers"
