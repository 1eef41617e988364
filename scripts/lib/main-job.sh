# shellcheck shell=sh
# Starts the taskloopd on the PATH, runs a command through it, and stops it as a service manager
# would. The scripts named check-* end with this.
set -eu

fail() {
  echo "$1" >&2
  exit 1
}

taskloopd &
server=$!
trap 'kill $server' EXIT
timeout 60 sh -c 'until taskloop health >/dev/null 2>&1; do sleep 0.1; done' ||
  fail "the server is not healthy"

code=0
output=$(taskloop run -- sh -c 'echo hi; exit 3') || code=$?
[ "$output $code" = "hi 3" ] || fail "the command printed '$output' and exited $code"
taskloop schedule preview --cron '30 2 * * *' --tz Europe/Berlin >/dev/null

trap - EXIT
kill $server
wait $server
