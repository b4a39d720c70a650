#!/usr/bin/env bash
# Installs the real vLLM and llama.cpp that `make test-servers` runs: about 2 GB, on Linux.
# Usage: install_test_servers.sh PYTHON FOLDER, where PYTHON is of the tests' version and has uv.
set -euo pipefail
python=$1 folder=$2
mkdir -p "$folder"

if [ ! -x "$folder/llama.cpp/bin/llama-server" ]; then
  if conda=$(command -v micromamba || command -v mamba || command -v conda); then
    "$conda" create --quiet --yes --prefix "$folder/llama.cpp" --override-channels \
      --channel conda-forge 'llama.cpp=*=cpu*'
  else
    echo "llama.cpp was not installed: that takes micromamba, mamba or conda." >&2
  fi
fi

# vLLM's own wheel. Only its request handling runs, so it shares the project's torch and needs no
# GPU library. It pins other packages to its own versions, so it gets a folder of its own.
packages="vllm==0.35.0 gguf==0.19.0"
if [ "$(cat "$folder/packages" 2>/dev/null)" != "$packages" ]; then
  rm -rf "$folder/python"
  printf '%s\n' torch torchaudio torchcodec torchvision triton numba fastsafetensors \
    flashinfer-python humming-kernels instanttensor nvidia-cudnn-frontend nvidia-cutlass-dsl nvtx \
    pynvvideocodec quack-kernels tilelang tokenspeed-mla >"$folder/excluded"
  # shellcheck disable=SC2086
  "$python" -m uv pip install --quiet --python "$python" --target "$folder/python" \
    --excludes "$folder/excluded" $packages
  echo "$packages" >"$folder/packages"
fi
