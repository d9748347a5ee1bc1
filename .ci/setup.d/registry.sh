# shellcheck shell=bash
# A real OCI registry, for `tool add`. Unpacked, not installed, so that no service starts.
if [ ! -x "$CI_TOOLS/registry/usr/bin/docker-registry" ]; then
  mkdir -p "$CI_TOOLS/registry"
  (
    cd "$CI_TOOLS/registry" || exit
    apt-get download -qq 'docker-registry=2.8.*' ||
      { apt-get update -qq && apt-get download -qq 'docker-registry=2.8.*'; }
    dpkg-deb --extract docker-registry_*.deb .
  )
fi
export PATH="$CI_TOOLS/registry/usr/bin:$PATH"
