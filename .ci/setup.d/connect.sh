# shellcheck shell=bash
# The reference MCP servers and the protocol's conformance suite, which test `tool connect`.
[ -x "$CI_TOOLS/connect/node_modules/.bin/conformance" ] ||
  npm install --silent --ignore-scripts --prefix "$CI_TOOLS/connect" \
    @modelcontextprotocol/conformance@0.1.16 \
    @modelcontextprotocol/server-{everything,filesystem,memory}@2026.8.31
# The suite needs a newer Node than Debian's.
[ -x "$CI_TOOLS/connect/node/bin/node" ] ||
  micromamba create --quiet --yes --prefix "$CI_TOOLS/connect/node" --channel conda-forge nodejs=22.22.3
export MCP_NPM_PREFIX="$CI_TOOLS/connect"
