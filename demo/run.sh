#!/usr/bin/env bash
# Symbolizes a stripped, running program's stack through a daemon that holds its debug file.
set -euo pipefail

if (($# != 1)); then
  echo "usage: $0 PROGRAMS_DIR, which holds server/telesymd and client/cli/ (such as bazel-bin)" >&2
  exit 2
fi
programs=$(realpath "$1")
for program in server/telesymd client/cli/telesym client/cli/telesym-agent; do
  if [[ ! -x $programs/$program ]]; then
    echo "$0: $1 has no $program; run \`bazel build //${program%/*}:${program##*/}\`" >&2
    exit 1
  fi
done
PATH=$programs/server:$programs/client/cli:$PATH

scratch=$(mktemp -d --tmpdir demo.XXXX)
started=()
clean_up() {
  ((${#started[@]} == 0)) || kill "${started[@]}" 2>/dev/null || true
  wait
  rm -rf "$scratch"
}
trap clean_up EXIT
cp "$(dirname "$0")/calc.cc" "$scratch"
cd "$scratch"
mkfifo log output input

bold='' plain=''
if [[ -t 1 && -z ${NO_COLOR:-} ]]; then bold=$'\e[1m' plain=$'\e[0m'; fi
show() { echo "$bold\$ $1$plain"; }
run() {
  show "$1"
  eval "$1"
}

show 'telesymd --listen 127.0.0.1:0 --store store &'
telesymd --listen 127.0.0.1:0 --store store 2>log &
started+=($!)
exec 3<log
said=''
until [[ $said =~ listening\ on\ ([^[:space:]]+) ]]; do
  if ! read -r -u 3 line; then
    printf 'telesymd did not start:\n%s' "$said" >&2
    exit 1
  fi
  said+=$line$'\n'
done
export TELESYM_SERVER=${BASH_REMATCH[1]}
cat <&3 >/dev/null &

# shellcheck disable=SC2016 # `run` expands it.
run 'g++ -O2 -g -Wl,--build-id -ffile-prefix-map="$PWD"=. calc.cc -o calc'
run 'objcopy --only-keep-debug calc calc.debug && strip calc'
run 'telesym upload calc.debug'

echo
show "./calc '2 * (7 / 0)' > stack.txt &    # prints its return addresses, then waits"
./calc '2 * (7 / 0)' <>input >output &
pid=$!
started+=("$pid")
cat output >stack.txt
run "telesym-agent resolve --pid $pid --return-addresses < stack.txt"
