#!/usr/bin/env bash
# Checks the rules of docs/architecture.md through all dependencies. Bazel's visibility sees only
# direct ones, and cannot keep the server from a library that is public for users.
set -euo pipefail

status=0

# forbid FROM TO: no library among FROM may depend on a target among TO.
forbid() {
  local path
  path=$(bazel query --noshow_progress --noimplicit_deps \
    "somepath(attr(testonly, 0, kind(cc_library, $1)), $2)" 2> >(grep -v ^INFO >&2))
  [[ -n $path ]] || return 0
  echo "layers: a forbidden dependency: ${path//$'\n'/ -> }" >&2
  status=1
}

forbid //core/... '//server/... + //client/... + //proto/... + @grpc//...'
forbid //server/... //client/...
forbid //client/... //server/...
forbid '//server/... - //server/worker:worker_main' '//core/convert:convert + //core/elf:elf'
exit "$status"
