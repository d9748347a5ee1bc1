# shellcheck shell=bash
"$CI_TOOLS/mcp/bin/ruff" check --no-cache --line-length 100 tests/acp
"$CI_TOOLS/mcp/bin/ruff" format --no-cache --line-length 100 --check tests/acp
