#!/usr/bin/env bash
# Runs a command beside a Slurm of one node, and stops that again.
#
# It needs root, and Debian's slurm-wlm, munge and iproute2. The daemons get a network of their own that has nothing
# but loopback, and they end with this script however that ends. They touch none of the machine's Slurm files.
set -euo pipefail

if [ -z "${SLURM_TEST_STATE:-}" ]; then
    SLURM_TEST_STATE=$(mktemp -d)
    export SLURM_TEST_STATE
    trap 'rm -rf "$SLURM_TEST_STATE"' EXIT
    unshare --net --pid --mount-proc --kill-child "$0" "$@"
    exit
fi

state=$SLURM_TEST_STATE
export SLURM_CONF=$state/slurm.conf
ip link set lo up
# Slurm resolves no address while 127.0.0.1 is the only one.
ip address add 127.0.0.2/8 dev lo

# The node claims three cores whatever it has, so that three shards run at once.
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=node NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=3
PartitionName=test Nodes=node Default=YES
END

wait_until() {
    for _ in $(seq 300); do
        if "$@" >/dev/null 2>&1; then return; fi
        sleep 0.2
    done
    tail "$state"/*.log >&2
    echo "Slurm did not start: waited in vain for $*" >&2
    exit 1
}
node_is_idle() { [ "$(sinfo --noheader --format=%T)" = idle ]; }

chmod 755 "$state"
mungekey --keyfile="$state/munge.key"
munged --foreground --key-file="$state/munge.key" --socket="$state/munge.socket" --pid-file="$state/munge.pid" \
    --seed-file="$state/munge.seed" >"$state/munge.log" 2>&1 &
wait_until munge --no-input --socket="$state/munge.socket"
slurmctld -D >"$state/slurmctld.log" 2>&1 &
slurmd -D -N node >"$state/slurmd.log" 2>&1 &
wait_until node_is_idle

"$@"
