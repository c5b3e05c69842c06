#!/bin/sh
# The profiles in /var/lib/telesym-agent outlast a purge.
set -e

if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
  systemctl --system daemon-reload >/dev/null || true
fi
if [ "$1" = purge ]; then
  deb-systemd-helper purge telesym-agent.service >/dev/null || true
fi
