#!/bin/bash
# When root starts this in someone's folder, it runs as that user, who can then remove its files.
user=()
if ((EUID == 0 && $(stat -c %u .) != 0)); then
  user=(setpriv --reuid="$(stat -c %u .)" --regid="$(stat -c %g .)" --clear-groups)
fi
exec "${user[@]}" /opt/buildctl-image/bin/python -I -m buildctl "$@"
