# shellcheck shell=bash
"$CI_TOOLS/mcp/bin/ruff" check --no-cache --line-length 100 tests/connect tests/mcp tests/models benches
"$CI_TOOLS/mcp/bin/ruff" format --no-cache --line-length 100 --check tests/connect tests/mcp tests/models benches
"$CI_TOOLS/mcp/bin/mypy" --strict --cache-dir "$CI_TOOLS/mcp/mypy" tests/models/ten_tasks.py benches/*.py tests/connect/*.py
