#!/bin/sh
# The store may hold the only copy of a release's symbols, so it and its user outlast a purge.
set -e

if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
  systemctl --system daemon-reload >/dev/null || true
fi
if [ "$1" = purge ]; then
  deb-systemd-helper purge telesymd.service >/dev/null || true
fi
