#!/bin/bash
# A C program builds from the header and the archive alone, and the archive is a good guest.
set -euo pipefail

archive=client/agent/libtelesym_agent.a
program=$TEST_TMPDIR/example

fail() {
  echo "$1" >&2
  exit 1
}

mkdir -p "$TEST_TMPDIR/include"
cp client/agent/telesym_agent.h "$TEST_TMPDIR/include"
gcc -std=c99 -pedantic -Wall -Wextra -Werror -I"$TEST_TMPDIR/include" \
  client/agent/testing/example.c -Wl,--whole-archive "$archive" -Wl,--no-whole-archive \
  -nodefaultlibs -lc -Wl,--build-id=0xc0ffee00 -o "$program"

answer=$("$program" 2>&1 >"$TEST_TMPDIR/request")
[[ $answer == c0ffee00+0x* ]] || fail "the example printed: $answer"
grep -qa c0ffee00 "$TEST_TMPDIR/request" || fail "the request lacks the build ID"

strays=$(nm --extern-only --defined-only "$archive" | awk 'NF == 3 && $3 !~ /^telesym_/')
[[ -z $strays ]] || fail "symbols without the prefix: $strays"

code=$(size --totals "$archive" | awk 'END { print $1 }')
((code < 100 * 1024)) || fail "the library has $code bytes of code"
