#!/usr/bin/env bash
# Generates the Go and Python stubs of every file of the API. Run from the root of a checkout.
#
# Usage: generate.sh write|check PLUGINS, where the folder PLUGINS holds protoc's plugins.
set -euo pipefail
export LC_ALL=C

readonly MODE=$1 PLUGINS=$2
readonly GO_MODULE=telesym.invalid/client
# These folders hold nothing but stubs.
readonly FOLDERS=(client/go/telesymv1 client/python/src/telesym/v1)
# Debian 12's. Python code from a newer one refuses to run on an older protobuf library.
readonly PROTOC="libprotoc 3.21.12"

if [[ $(/usr/bin/protoc --version) != "$PROTOC" ]]; then
  echo "stubs: /usr/bin/protoc must be $PROTOC, or the stubs would differ" >&2
  exit 1
fi

fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
mkdir -p "$fresh/client/go" "$fresh/client/python/src"

files=(proto/telesym/v1/*.proto)
mapfile -t services < <(grep -l '^service ' "${files[@]}")
go_options=module=$GO_MODULE
for file in "${files[@]}"; do go_options+=",M${file#proto/}=$GO_MODULE/telesymv1"; done

generate() { PATH=$PLUGINS:/usr/bin /usr/bin/protoc -Iproto "$@"; }
generate "${files[@]}" --{go,go-grpc}_out="$go_options:$fresh/client/go" \
  --python_out="$fresh/client/python/src" --mypy_out="quiet:$fresh/client/python/src"
generate "${services[@]}" --plugin=protoc-gen-grpc=/usr/bin/grpc_python_plugin \
  --grpc_out="$fresh/client/python/src" --mypy_grpc_out="quiet:$fresh/client/python/src"
echo '"""The messages and services of the API. ./dev stubs generates this folder."""' \
  >"$fresh/client/python/src/telesym/v1/__init__.py"

status=0
for folder in "${FOLDERS[@]}"; do
  if [[ $MODE == write ]]; then
    rm -rf "$folder"
    cp -r "$fresh/$folder" "$folder"
  elif ! diff --recursive --brief --exclude=__pycache__ "$folder" "$fresh/$folder" >&2; then
    echo "stubs: $folder is stale; run ./dev stubs" >&2
    status=1
  fi
done
exit "$status"
