# shellcheck shell=bash
# The templates and examples, each against the bindings of its own world.
# The Python and JavaScript linters are those that setup.d/interpreters.sh installs.
PATH="$CI_TOOLS/interpreters/venv/bin:$CI_TOOLS/interpreters/node_modules/.bin:$PATH"
templates=host/src/tools/authoring/templates
examples=guest-tools/examples
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

rustfmt --edition 2024 --check "$templates"/rust/*.rs "$examples"/rust/src/*.rs

lint_python() {
  ruff check --no-cache --line-length 100 "$1"
  ruff format --no-cache --line-length 100 --check "$1"
  rm -rf "$work/python"
  componentize-py -q -d wit/wasi -d "$2" -w "$3" bindings "$work/python"
  MYPYPATH="$work/python" mypy --strict --follow-imports silent --cache-dir "$work/mypy" "$1"
}
lint_python "$templates/python" "$templates/world.wit" local:tool/tool
lint_python "$examples/python" "$examples/python/wit" example:github-issues/tool

scripts=("$templates"/js/*.js "$examples"/js/*.js)
prettier --log-level warn --print-width 100 --check "${scripts[@]}"
eslint --no-config-lookup --rule '{"no-undef": 2, "no-unused-vars": 2, "eqeqeq": 2}' "${scripts[@]}"
echo 'declare module "wasi:*";' > "$work/wasi.d.ts"
tsc --noEmit --allowJs --checkJs --strict --target esnext --module preserve "$work/wasi.d.ts" "${scripts[@]}"

lint_c() {
  wit-bindgen c wit/wasi "$2" --world "$3" --rename-world tool --out-dir "$work/c" 2> /dev/null
  for file in "$1"/*.c; do
    python-zig cc -target wasm32-wasi -Wall -Wextra -Werror -I "$work/c" -c -o "$work/c/out.o" "$file"
  done
}
lint_c "$templates/c" "$templates/world.wit" local:tool/tool
lint_c "$examples/c" "$examples/c/wit" example:image-size/tool

for folder in "$templates/go" "$examples/go"; do
  diff /dev/null <(gofmt -d "$folder")
  GOOS=wasip1 GOARCH=wasm go vet -C "$folder"
done
