# shellcheck shell=bash
# strace counts the syncs of a step, and ps measures the heartbeat's memory.
if ! command -v strace > /dev/null || ! command -v ps > /dev/null; then
  apt-get update -qq && apt-get install -y -qq strace procps
fi
