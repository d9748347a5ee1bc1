#!/usr/bin/env bash
# The client that the conformance suite runs: hotcell, used as a person would. $1 is the server's URL.
set -uo pipefail
# The suite's sign-in page redirects at once, so no real browser is needed.
export BROWSER="curl --silent --location --noproxy localhost,127.0.0.1"
export CLIENT_SECRET=pre-registered-secret

flags=()
case $MCP_CONFORMANCE_SCENARIO in
  auth/basic-cimd) flags=(--client-id https://conformance-test.local/client-metadata.json) ;;
  auth/pre-registration) flags=(--client-id pre-registered-client --client-secret CLIENT_SECRET) ;;
esac
connected=$("$HOTCELL" tool connect suite "$1" --yes "${flags[@]}") || exit
tool=${connected##*Connected suite: }
call() {
  "$HOTCELL" call "$tool" '{"a": 2, "b": 3}' --allow-tool "$tool"
}
# A call that needs a wider scope tells the user to connect again.
call || { "$HOTCELL" tool connect suite --yes && call; }
