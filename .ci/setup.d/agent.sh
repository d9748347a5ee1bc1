# shellcheck shell=bash
# strace counts the syncs of a step, and ps shows that a command's processes have ended.
if ! command -v strace > /dev/null || ! command -v ps > /dev/null; then
  apt-get update -qq && apt-get install -y -qq strace procps
fi
