#!/bin/bash
# install.sh BUILD PREFIX: copies qopt from the folder BUILD to its places under PREFIX.
set -euo pipefail
build=$1 prefix=$2

generate() {
  "$build/qopt" "${@:2}" | install -D --mode=644 /dev/stdin "$prefix/share/$1"
}

library=$(ldd "$build/qopt" | sed -n 's/.*libMLIR.* => \(.*\) (.*/\1/p')
launcher=$(<"$(dirname "$0")/launcher.sh")
install -D /dev/stdin "$prefix/bin/qopt" <<<"${launcher/@LIBRARY@/"${library@Q}"}"
install -D "$build/qopt" "$prefix/libexec/qopt"
ln -sf qopt "$prefix/bin/qopt-cc"
install -D "$build/libqopt_plugin.so" "$prefix/lib/libqopt_plugin.so"
install -D --mode=644 "$(dirname "$0")/../LICENSE" "$prefix/share/doc/qopt/LICENSE"
generate man/man1/qopt.1 man
generate bash-completion/completions/qopt completions bash
generate zsh/site-functions/_qopt completions zsh
generate fish/vendor_completions.d/qopt.fish completions fish
