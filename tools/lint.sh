#!/usr/bin/env bash
# Runs every formatter and linter over the checkout. `./dev lint` and `./dev format` call it.
#
# Usage: lint.sh format, or lint.sh check GENERATORS, with the folder that need_generators fills.
set -euo pipefail

# each PATTERN... -- COMMAND...: runs the command on the files that match.
each() {
  local patterns=()
  while [[ $1 != -- ]]; do
    patterns+=(-o -path "$1")
    shift
  done
  find . -name .git -prune -o -type f \( "${patterns[@]:1}" \) -print0 | xargs -0r "${@:2}"
}

readonly C_FILES=('*.c' '*.cc' '*.h')
readonly BAZEL_FILES=('*.bazel' '*.bzl' ./WORKSPACE)

if [[ $1 == format ]]; then
  each "${C_FILES[@]}" -- clang-format-22 -i
  each "${BAZEL_FILES[@]}" -- buildifier
  each '*.proto' -- -n1 buf format --write
  each '*.py' -- ruff format --quiet
  each '*.go' -- gofmt -w
  exit
fi

readonly GENERATORS=$2
failed=()
check() {
  local name=$1
  shift
  echo "lint: $name" >&2
  "$@" || failed+=("$name")
}

typed_python() {
  local files
  mapfile -t files < <(each '*.py' -- -n1 echo | grep -Ev '(_test|/conftest|_pb2|_pb2_grpc)\.py$')
  mypy --python-executable "$GENERATORS/bin/python" "${files[@]}"
}

check clang-format each "${C_FILES[@]}" -- clang-format-22 --dry-run --Werror
check buildifier each "${BAZEL_FILES[@]}" -- buildifier -mode=check -lint=warn
check layers tools/layers.sh
check "buf lint" buf lint proto
check "buf breaking" tools/api_image.sh check
check "buf format" each '*.proto' -- -n1 buf format --diff --exit-code
check shellcheck each '*.sh' ./dev ./.ci/run -- shellcheck --external-sources
check "ruff check" each '*.py' -- ruff check --quiet
check "ruff format" each '*.py' -- ruff format --check --quiet
check mypy typed_python
check gofmt each '*.go' -- gofmt -d
check "go vet" go -C client/go vet ./...
check "go vet of the tests" go -C client/go vet ../../tests/clients/driver.go
check "go mod tidy" go -C client/go mod tidy -diff
check stubs tools/stubs/generate.sh check "$GENERATORS/bin"
check clang-tidy bazel build --config=tidy --show_result=0 --show_progress_rate_limit=5 //...

if ((${#failed[@]} > 0)); then
  printf 'lint: %s failed\n' "${failed[@]}" >&2
  exit 1
fi
echo "lint: clean" >&2
