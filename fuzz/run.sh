#!/usr/bin/env bash
# Usage: fuzz/run.sh SECONDS [TARGET...]
# Fuzzes each target, or all, for so long on one core. Exits with 1 if any found a fault.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1:?give the seconds for each target}
shift

seeds=${CARGO_TARGET_DIR:-target}/tmp/seeds
[ -d "$seeds" ] || cargo test --workspace --test formats damage::

# The parsers hold no unsafe code, so they need no sanitizer, and stable Rust will do.
cargo fuzz build --sanitizer none
# Every input goes through a file, which is best kept in memory.
scratch=$(mktemp -d -p /dev/shm 2>/dev/null || mktemp -d)
trap 'rm -r "$scratch"' EXIT

status=0
for target in ${*:-$(cargo fuzz list)}; do
    mkdir -p "fuzz/corpus/$target"
    TMPDIR=$scratch cargo fuzz run --sanitizer none "$target" "fuzz/corpus/$target" "$seeds/$target" -- \
        -max_total_time="$seconds" -max_len=4096 -timeout=10 || status=1
done
exit $status
