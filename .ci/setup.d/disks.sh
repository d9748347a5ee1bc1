# shellcheck shell=bash
# The tests of power cuts make disk images with these.
if ! command -v mkfs.ext4 > /dev/null || ! command -v mkfs.xfs > /dev/null || ! command -v mkfs.btrfs > /dev/null; then
  apt-get update -qq && apt-get install -y -qq e2fsprogs xfsprogs btrfs-progs
fi
