#!/usr/bin/env bash
# The body of a Bazel test: runs pytest and reports each case to Bazel.
set -euo pipefail
export DEBUGINFOD_URLS='' PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=$PWD
exec /usr/bin/python3 -m pytest -q -rs -p no:cacheprovider --rootdir=. --import-mode=importlib \
  --basetemp="$TEST_TMPDIR/pytest" --junitxml="$XML_OUTPUT_FILE" "$@"
