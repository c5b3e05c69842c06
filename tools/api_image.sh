#!/usr/bin/env bash
# Keeps the API from breaking its clients, by comparing proto/ with the committed image of it.
#
# Usage: api_image.sh check, which `./dev lint` runs, or api_image.sh write, which makes the image
# again. Write it for each release, so that what was added is guarded too.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
source tools/setup.sh
need_conda lint

readonly IMAGE=proto/api_image.json

# The guard must name a field that was changed by the sed command $1.
expect_break() (
  copy=$(mktemp -d)
  trap 'rm -r "$copy"' EXIT
  cp -r proto/buf.yaml proto/telesym "$copy"
  sed -i "/^  uint64 file_size = 3;/$1" "$copy/telesym/v1/module.proto"
  [[ $(buf breaking "$copy" --against "$IMAGE") == *'"file_size"'* ]] ||
    die "buf breaking missed the change '$1' to Segment.file_size"
)

case ${1:-} in
check)
  buf breaking proto --against "$IMAGE"
  expect_break d
  expect_break s/file_size/size/
  ;;
write)
  # With a line for each declaration, so that a change can be read.
  image=$(buf build proto --exclude-source-info --output -#format=json)
  echo "${image//'{"name"'/$'\n{"name"'}" >"$IMAGE"
  ;;
*) die "usage: tools/api_image.sh check|write" ;;
esac
