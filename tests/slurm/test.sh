#!/usr/bin/env bash
# Three shards on a real Slurm, one of them cancelled and submitted again, give the results of one run.
#
# As root: cargo build && tests/slurm/with_slurm.sh tests/slurm/test.sh target/debug/nilas
set -euo pipefail
nilas=$(realpath "$1")
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT

# What means something to a shell, to sbatch or in the name of a log must stay text.
project="$root/it's \"100%j\" #\$(touch ran)"
movies="Movies;\`touch ran\`"
flags=(--out out --device cpu --threads 1 --training-steps 2 --diameter 130 --classes 2)

fail() {
    tail -n 20 out/slurm/*.log >&2 || true
    echo "failed: $1" >&2
    exit 1
}
wait_until() {
    local deadline=$((SECONDS + 600))
    until "$@" 2>/dev/null; do
        [ $SECONDS -lt $deadline ] || fail "waited in vain for $*"
        sleep 0.1
    done
}
has_ended() { [ -z "$(squeue --noheader --jobs="$1")" ]; }
results() {
    find . -type f \( -name '*.mrc*' -o -name '*.star' -o -name '*.safetensors' -o -name picker.json \) -print0 |
        sort -z | xargs -0 sha256sum
}

"$nilas" simulate --out "$project" --count 21 --size 640x512 --frames 4 --pixel-size 1.5 --defocus 9000..15000 >/dev/null
cd "$project"
mv Movies "$movies"
"$nilas" run "$movies" "${flags[@]}" >/dev/null
mv out one

refusal=$("$nilas" run "$movies" "${flags[@]}" --slurm 3 --sbatch "--partition=absent" 2>&1) && fail "it was submitted"
grep -q "sbatch refused.*invalid partition" <<<"$refusal" || fail "$refusal"

said=$("$nilas" run "$movies" "${flags[@]}" --slurm 3 --sbatch "--partition test --comment='two words'")
read -r finish array <<<"${said##*scancel }"
# Otherwise it could take up the cancelled shard's work before that is submitted again.
scontrol hold "$finish"
wait_until grep -q "7 to do" "out/slurm/shard-${array}_2.log"
scancel "${array}_2"
wait_until has_ended "${array}_2"

again=$(sbatch --parsable --array=2 out/slurm/shard.sh)
[ "$(squeue --noheader --jobs="$again" --format=%k)" = "two words" ] || fail "the script lacks the options"
wait_until grep -q "to do" "out/slurm/shard-${again}_2.log"
scontrol release "$finish"
wait_until has_ended "$finish"

grep -q "[1-7] to do" "out/slurm/shard-${again}_2.log" || fail "the shard was cancelled too late"
grep -q "21 inputs: 0 to do" "out/slurm/finish-$finish.log" || fail "the shards left work"
scontrol show job "$finish" | grep "JobState=COMPLETED" >/dev/null || fail "the last job failed"
[ "$(cat out/slurm/*.log | grep -c "Training the denoiser")" = 1 ] || fail "the denoiser was not trained once"
[ -s out/classes/run_classes.mrcs ] || fail "there are no classes"
diff <(cd one && results) <(cd out && results) || fail "the results differ from those of one run"
[ -z "$(find "$root" -name ran)" ] || fail "a name was run as a command"
echo "Three shards on Slurm gave the $(cd out && results | wc -l) files of one run."
