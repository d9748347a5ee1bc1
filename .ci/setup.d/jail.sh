# shellcheck shell=bash
# The jail is the system's bubblewrap. Its tests fail here, where they would skip elsewhere.
if [[ $(bwrap --help 2>&1) != *--overlay* ]] || ! hash curl git 2> /dev/null; then
  apt-get update -qq && apt-get install -y -qq bubblewrap curl git
fi
export HOTCELL_SKIP_NOTHING=1
