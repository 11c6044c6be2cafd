#!/bin/sh
# This adds the system's programs that the base image lacks.
# A base with no apt must have Python and git already.
set -eu

has_python() {
  python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
}

missing=
has_python || missing=python3-venv
for pair in bzip2:bzip2 git:git patch:patch perl:perl unzip:unzip xz:xz-utils \
  update-ca-certificates:ca-certificates; do
  program=${pair%:*}
  package=${pair#*:}
  command -v "$program" >/dev/null || missing="$missing $package"
done

set -- -qq
if [ -f /setup/certificates.pem ]; then
  # apt downloads as a user of its own.
  chmod -R a+rX /setup
  set -- "$@" -o Acquire::https::CaInfo=/setup/certificates.pem
fi
if [ -n "$missing" ] && command -v apt-get >/dev/null; then
  apt-get "$@" update
  # shellcheck disable=SC2086
  DEBIAN_FRONTEND=noninteractive apt-get "$@" install -y --no-install-recommends \
    -o Dpkg::Options::=--force-unsafe-io $missing
  apt-get clean
  rm -rf /var/lib/apt/lists/*
fi
if ! has_python || ! command -v git >/dev/null || ! command -v bash >/dev/null; then
  echo "the base image must have, or get from apt:" \
    "bash, git, and python3 of version 3.11 or later with venv" >&2
  exit 1
fi
