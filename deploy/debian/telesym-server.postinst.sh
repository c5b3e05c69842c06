#!/bin/sh
set -e

case $1 in
configure | abort-upgrade | abort-deconfigure | abort-remove) ;;
*) exit 0 ;;
esac

adduser --quiet --system --group --home /nonexistent --no-create-home telesym

# This is true at the first installation, and later unless the administrator disabled the unit.
if deb-systemd-helper --quiet was-enabled telesymd.service; then
  deb-systemd-helper enable telesymd.service >/dev/null || true
else
  deb-systemd-helper update-state telesymd.service >/dev/null || true
fi
if [ -d /run/systemd/system ]; then
  systemctl --system daemon-reload >/dev/null || true
  deb-systemd-invoke restart telesymd.service >/dev/null || true
fi
