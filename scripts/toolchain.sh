#!/bin/bash
# Installs what building and testing qopt needs, where it is missing, and prints the folder that holds LLVM.
# It uses Debian's packages if it can, and otherwise puts conda-forge's in .toolchain/.
set -euo pipefail
own=$(cd "$(dirname "$0")/.." && pwd)/.toolchain

debian=(libmlir-22-dev mlir-22-tools llvm-22-dev llvm-22-tools clang-22 libclang-22-dev libpolly-22-dev libomp-22-dev
  lld-22 libclc-22 libzstd-dev zlib1g-dev g++ libblas-dev libeigen3-dev libboost-dev python3-venv cmake)
conda=(mlir=22 llvmdev=22 llvm-tools=22 clangxx=22 libclang=22 lld=22 llvm-openmp=22 lit
  zstd zlib libxml2-devel blas-devel eigen libboost-headers cmake)

is_complete() {
  [[ -f $1/lib/libMLIRCAPIIR.a && -x $1/bin/llvm-config && -x $1/bin/clang++ && -x $1/bin/ld.lld && -x $1/bin/FileCheck ]]
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo --non-interactive "$@"; fi
}

from_debian() {
  command -v apt-get >/dev/null && as_root true 2>/dev/null && as_root apt-get update -qq &&
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

from_conda() {
  local folder=$own/$1 manager
  shift
  manager=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "error: cannot install $*: this needs either root and Debian's packages, or micromamba or conda" >&2
    exit 1
  }
  "$manager" create --yes --prefix "$folder" --override-channels --channel conda-forge "$@" || {
    echo "error: conda-forge could not supply $*; with root, Debian's packages would be used instead" >&2
    exit 1
  }
}

find_llvm() {
  for prefix in "${MLIR_SYS_220_PREFIX:-}" /usr/lib/llvm-22 "$own/llvm"; do
    is_complete "$prefix" && echo "$prefix" && return
  done
  return 1
}

{
  if ! prefix=$(find_llvm); then
    from_debian "${debian[@]}" || from_conda llvm "${conda[@]}"
    # conda-forge keeps the test tools off the path.
    for tool in "$own"/llvm/libexec/llvm/*; do
      [[ ! -x $tool ]] || ln -sf "$tool" "$own/llvm/bin/"
    done
  elif [[ $prefix == /usr/lib/llvm-22 ]] && command -v dpkg >/dev/null && ! dpkg --status "${debian[@]}" &>/dev/null; then
    from_debian "${debian[@]}" || echo "warning: some tests need the packages ${debian[*]}"
  fi
  # Debian's own rustc is too old.
  if ! command -v cargo >/dev/null && [[ ! -x $own/rust/bin/cargo ]]; then
    { from_debian rustup && rustup default 1.95.0; } || from_conda rust rust=1.95
  fi
} >&2
find_llvm || {
  echo "error: no complete LLVM and MLIR 22 was found; set MLIR_SYS_220_PREFIX to its folder" >&2
  exit 1
}
