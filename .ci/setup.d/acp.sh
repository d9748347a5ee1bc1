# shellcheck shell=bash
# The official Python client of the Agent Client Protocol, which tests `hotcell acp`.
if ! "$CI_TOOLS/acp/bin/python" -c 'import acp' 2> /dev/null; then
  python3 -m venv "$CI_TOOLS/acp"
  "$CI_TOOLS/acp/bin/pip" install --quiet agent-client-protocol==1.2.0
fi
export ACP_SDK_PYTHON="$CI_TOOLS/acp/bin/python"
