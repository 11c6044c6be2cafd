#!/bin/sh
# This makes the copy of buildctl in app/ an installed package, without using the network.
set -eu
top=/opt/buildctl-image
site=$(echo $top/lib/python3*/site-packages)
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' $top/app/pyproject.toml)

echo $top/app >"$site/buildctl.pth"
rm -rf "$site"/buildctl-*.dist-info
mkdir "$site/buildctl-$version.dist-info"
printf 'Metadata-Version: 2.1\nName: buildctl\nVersion: %s\n' "$version" \
  >"$site/buildctl-$version.dist-info/METADATA"
$top/bin/python -m compileall -q $top/app/buildctl
chmod -R a+rX $top/app
install -D -m 755 $top/app/docker/entrypoint.sh /usr/local/bin/buildctl
install -d -m 1777 /store /project
