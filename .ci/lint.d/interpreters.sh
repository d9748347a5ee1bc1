(
    set -e
    tools="$CI_TOOLS/interpreters"
    PATH="$tools/venv/bin:$tools/node_modules/.bin:$PATH"

    ruff check --no-cache --line-length 110 guest-tools/python
    ruff format --no-cache --line-length 110 --check guest-tools/python
    rm -rf "$tools/bindings"
    componentize-py -q -d wit/wasi -d wit/tools/python.wit -w hotcell:python/python bindings "$tools/bindings"
    MYPYPATH="$tools/bindings" mypy --strict --python-version 3.14 --follow-imports silent \
        --cache-dir "$tools/mypy" guest-tools/python

    cd guest-tools/javascript
    prettier --log-level warn --print-width 100 --check node
    eslint node
    tsc
)
