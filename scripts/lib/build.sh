# shellcheck shell=bash
# What the scripts share. They source this file, and then know the checkout as $ROOT.

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
JOBS=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# shellcheck source=scripts/lib/packages.sh
source "$ROOT/scripts/lib/packages.sh"

# build PRESET [TARGET...]
build() (
  local preset=$1
  shift
  cd "$ROOT" &&
    cmake --preset "$preset" --log-level=WARNING >/dev/null &&
    cmake --build --preset "$preset" --parallel "$JOBS" --target "${@:-all}" >&2
)

# run_e2e_tests BUILD_DIRECTORY [PYTEST_OPTION...]
# Debian's gRPC module belongs to Debian's Python, which need not be the first on the PATH. The
# tests mostly wait, so there are more of them at once than there are cores.
run_e2e_tests() {
  TASKLOOP_BIN_DIR=$ROOT/$1/bin /usr/bin/python3 -m pytest "$ROOT/tests/e2e" \
    --quiet --numprocesses $((JOBS + 1)) --durations 5 "${@:2}"
}
