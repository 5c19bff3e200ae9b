#!/usr/bin/env bash
# usage: install-venv.sh FOLDER REQUIREMENTS    Brings a Python virtual environment up to the requirements.
set -euo pipefail
venv=$1 requirements=$2

cmp -s "$requirements" "$venv/requirements.txt" && exit 0
echo "Installing $requirements into $venv"
if [[ ! -x $venv/bin/pip ]]; then
  python3 -c 'import ensurepip' 2>/dev/null || "$(dirname "$0")/install-packages.sh" python3-venv
  python3 -m venv "$venv"
fi
"$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$requirements"
cp "$requirements" "$venv/requirements.txt"
