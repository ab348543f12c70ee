#!/bin/bash
# Installs qopt with `cargo install --git` from a copy of this tree, deletes the copy, and uses the result with no
# variable set. MLIR_SYS_220_PREFIX and TABLEGEN_220_PREFIX must name LLVM's folder.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
checkouts=${CARGO_HOME:-$HOME/.cargo}/git
trap 'rm -rf "$work" "$root/target/install" "$checkouts"/{db,checkouts}/qopt-install-test-*' EXIT

cd "$root"
mkdir "$work/qopt-install-test"
tar --create --exclude=./{target,.git,.toolchain} . | tar --extract --directory "$work/qopt-install-test"
# The other crates come from the target folder as they are, and qopt's own are not optimised a second time.
mapfile -t profile < <(cargo tree --prefix=none --no-dedupe --format='{p}' --package=qopt | sort --unique |
  awk '/^qopt/ { print "--config=profile.release.package." $1 ".opt-level=0" }')

# Hard links, since Cargo would put its binary in the place of the optimised one, and keep each copy's crates for ever.
mkdir -p "$root/target/install"
cp --archive --link target/release "$root/target/install"
rm -f "$root"/target/install/release/.cargo*lock

cd "$work"
git -C qopt-install-test init --quiet
git -C qopt-install-test add --all
git -C qopt-install-test -c user.name=test -c user.email=test@localhost commit --quiet --message=test
MLIR_SYS_LINK_SHARED=1 cargo install --locked --git "file://$work/qopt-install-test" qopt \
  --root installed --target-dir "$root/target/install" "${profile[@]}"
cp qopt-install-test/examples/{lennard_jones.c,teleport.qasm} .
rm -rf qopt-install-test "$checkouts"/{db,checkouts}/qopt-install-test-*

env -i installed/bin/qopt build lennard_jones.c -o forces
./forces | grep 'finite differences agree on 20 of 20'
env -i installed/bin/qopt run teleport.qasm --shots 1 | grep -x '{"[01]*":1}'
