# Source this file in bash, at the top of the checkout. It packages the workspace and unpacks each
# crate into $unpacked, below which the packages stand in for crates.io.

cache="${XDG_CACHE_HOME:-$HOME/.cache}/darboost-ci"
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$cache/target}"
# Outside the checkout, and the same each time, so that builds do not pile up in the target folder.
unpacked="$cache/packages"

package_of() {
    sed -n '0,/^name = /s/^name = "\(.*\)"/\1/p' "$1/Cargo.toml"
}

rm -rf "$unpacked" "$CARGO_TARGET_DIR/package"
cargo package --workspace --locked --no-verify --allow-dirty --offline --quiet
mkdir -p "$unpacked/.cargo"
echo "[patch.crates-io]" >"$unpacked/.cargo/config.toml"
for folder in crates/*; do
    package="$(package_of "$folder")"
    mkdir "$unpacked/$package"
    # With the archive's fixed dates, cargo would take changed files for unchanged ones.
    tar -xzmf "$CARGO_TARGET_DIR/package/$package"-[0-9]*.crate -C "$unpacked/$package" \
        --strip-components 1
    echo "$package.path = \"$package\"" >>"$unpacked/.cargo/config.toml"
done
