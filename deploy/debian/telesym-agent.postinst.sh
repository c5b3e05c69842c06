#!/bin/sh
# The service is never enabled or started here. An upgrade restarts it if it runs.
set -e

[ "$1" = configure ] || exit 0

deb-systemd-helper update-state telesym-agent.service >/dev/null || true
if [ -d /run/systemd/system ]; then
  systemctl --system daemon-reload >/dev/null || true
  deb-systemd-invoke try-restart telesym-agent.service >/dev/null || true
fi
