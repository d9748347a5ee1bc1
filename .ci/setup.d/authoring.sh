# shellcheck shell=bash
# The toolchains that `hotcell tool build` runs. The versions are those that its messages name.
authoring="$CI_TOOLS/authoring"
if [ ! -x "$authoring/python/bin/python-zig" ]; then
  python3 -m venv "$authoring/python"
  "$authoring/python/bin/pip" install --quiet componentize-py==0.25.1 ziglang==0.16.0
fi
[ -x "$authoring/node/node_modules/.bin/componentize-qjs" ] ||
  npm install --silent --prefix "$authoring/node" componentize-qjs@0.5.0
[ -x "$authoring/go/bin/go" ] ||
  micromamba create --quiet --yes --prefix "$authoring/go" --channel conda-forge go-nocgo=1.26.3
# Unoptimised and for C alone, which builds several times sooner.
[ -x "$authoring/cargo/bin/wit-bindgen" ] ||
  CARGO_PROFILE_DEV_DEBUG=false cargo install --quiet --debug --locked wit-bindgen-cli@0.60.0 \
    --no-default-features --features c --root "$authoring/cargo"

# Linked one by one, so that the venv's python3 does not come first on PATH.
mkdir -p "$authoring/bin"
ln -sf "$authoring"/python/bin/{componentize-py,python-zig} "$authoring"/go/bin/{go,gofmt} \
  "$authoring/node/node_modules/.bin/componentize-qjs" "$authoring/cargo/bin/wit-bindgen" "$authoring/bin"
export PATH="$authoring/bin:$PATH"
