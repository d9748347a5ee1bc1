#!/usr/bin/env bash
command -v shellcheck > /dev/null || { apt-get update -qq && apt-get install -y -qq shellcheck; }
shellcheck --shell=bash .ci/run .ci/*/*.sh scripts/* tests/connect/*.sh
