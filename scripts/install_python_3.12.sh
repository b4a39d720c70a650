#!/usr/bin/env bash
# Sets the project up on Python 3.12 with a Space's torch, for `make test-3.12`: about 7 GB.
# Usage: install_python_3.12.sh PYTHON FOLDER, where PYTHON has uv.
set -euo pipefail
python=$1 folder=$2

if [ ! -x "$folder/bin/python" ]; then
  if python3.12 --version >/dev/null 2>&1; then
    python3.12 -m venv --without-pip "$folder"
  elif conda=$(command -v micromamba || command -v mamba || command -v conda); then
    "$conda" create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge \
      python=3.12
  else
    echo "Python 3.12 was not found. Put python3.12, or micromamba, on the path." >&2
    exit 1
  fi
fi
"$python" -m uv pip install --quiet --python "$folder/bin/python" --editable ".[dev]" \
  'torch==2.11.*' 'torchvision==0.26.*'
