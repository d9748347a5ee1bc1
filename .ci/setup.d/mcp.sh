# shellcheck shell=bash
# The official MCP SDK, whose client tests `hotcell mcp`, and the linters for the Python tests.
if [ ! -x "$CI_TOOLS/mcp/bin/ruff" ]; then
  python3 -m venv "$CI_TOOLS/mcp"
  "$CI_TOOLS/mcp/bin/pip" install --quiet mcp==2.4.1 mypy==2.5.0 ruff==0.17.8
fi
export MCP_SDK_PYTHON="$CI_TOOLS/mcp/bin/python"
