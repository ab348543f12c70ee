#!/bin/bash
# Starts an installed qopt. Without MLIR the binary cannot start, so it cannot say what to install.
installed=$(readlink -f "$0")
qopt=${installed%/bin/*}/libexec/qopt
if [[ ! -e @LIBRARY@ && $(LD_TRACE_LOADED_OBJECTS=1 "$qopt") =~ ([^[:space:]]+)' => not found' ]]; then
  echo "qopt: error: ${BASH_REMATCH[1]} is missing: install LLVM and MLIR 22 (Debian: libmlir-22; conda-forge: mlir=22)" >&2
  exit 1
fi
exec -a "$0" "$qopt" "$@"
