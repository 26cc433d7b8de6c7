#!/usr/bin/env bash
# A one-machine SLURM cluster on loopback, with stand-in GPUs, for `make test-slurm`. Debian or Ubuntu, as root.
#
#   scripts/slurm-cluster.sh start    installs the packages and starts the daemons
#   scripts/slurm-cluster.sh stop     stops them, and removes all that `start` added
set -euo pipefail

# The Snakemake plugin clears SLURM_CONF inside a job, so the config has to be in SLURM's default place.
CONF=/etc/slurm/slurm.conf
STATE=/var/lib/forkrl-slurm
PACKAGES=(slurmctld slurmd slurm-client munge)
GPUS=8
export DEBIAN_FRONTEND=noninteractive PATH="$PATH:/usr/sbin"

fail() {
    echo "error: $*" >&2
    exit 1
}

refuse_other_slurm() {
    local found
    for found in "${SLURM_CONF:-}" "${SLURM_CONF_SERVER:-}" "$(command -v sbatch slurmd slurmctld | head -1)"; do
        [[ -z $found ]] || fail "this machine already has a SLURM set-up ($found), so nothing was changed"
    done
    for found in /etc/slurm /etc/slurm-llnl /run/slurm/conf; do
        [[ ! -e $found ]] || fail "this machine already has a SLURM set-up ($found), so nothing was changed"
    done
}

install() {
    apt-get update -qq
    # Noted first, so that `stop` removes only packages that were not here before.
    apt-get install --simulate --no-install-recommends "${PACKAGES[@]}" |
        awk '$1 == "Inst" && $3 !~ /^\[/ { print $2 }' >"$STATE/packages"
    apt-get install -y -qq --no-install-recommends "${PACKAGES[@]}" >"$STATE/install.log"
}

configure() {
    local host=$1 address=$2 gpu
    mkdir -p "$STATE"/{controller,node,gpus} "$(dirname $CONF)"
    for ((gpu = 0; gpu < GPUS; gpu++)); do
        mknod "$STATE/gpus/gpu$gpu" c 1 3
    done
    echo "Name=gpu File=$STATE/gpus/gpu[0-$((GPUS - 1))] Flags=nvidia_gpu_env" >"$(dirname $CONF)/gres.conf"
    cat >$CONF <<EOF
ClusterName=forkrl
SlurmctldHost=$host($address)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthInfo=socket=$STATE/munge.socket
StateSaveLocation=$STATE/controller
SlurmdSpoolDir=$STATE/node
SlurmctldPidFile=$STATE/slurmctld.pid
SlurmdPidFile=$STATE/slurmd.pid
SlurmctldLogFile=$STATE/slurmctld.log
SlurmdLogFile=$STATE/slurmd.log
# These need no cgroups.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
GresTypes=gpu
MinJobAge=3600
ReturnToService=2
# The node claims more than it has, so that jobs can ask for what they would on a real one.
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=$address CPUs=128 RealMemory=2000000 Gres=gpu:$GPUS
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
EOF
}

start() {
    [[ ! -e $STATE ]] || echo "An earlier test cluster is still set up: '$0 stop' removes it." >&2
    refuse_other_slurm
    ((EUID == 0)) || fail "run this as root"
    local host address
    host=$(hostname -s)
    address=$(getent ahostsv4 "$(hostname)" | awk 'NR == 1 { print $1 }')
    # SLURM listens on whatever the host name stands for.
    [[ $address == 127.* ]] || fail "the host name stands for $address: map it to 127.0.0.1 in /etc/hosts"
    mkdir -m 755 "$STATE"
    trap stop EXIT
    install
    configure "$host" "$address"
    mungekey --create --keyfile "$STATE/munge.key"
    munged --key-file "$STATE/munge.key" --socket "$STATE/munge.socket" --pid-file "$STATE/munged.pid" \
        --log-file "$STATE/munged.log" --seed-file "$STATE/munge.seed"
    slurmctld
    slurmd
    for _ in {1..60}; do
        if [[ $(sinfo --noheader --format=%T) == idle ]]; then
            trap - EXIT
            echo "SLURM is up on $address, with $GPUS stand-in GPUs."
            return
        fi
        sleep 0.5
    done
    tail "$STATE"/slurm*.log >&2
    fail "the node did not come up"
}

end_daemon() {
    local pid
    pid=$(cat "$STATE/$1.pid" 2>/dev/null) || return 0
    # After a reboot the number may belong to something else.
    [[ $(ps -o comm= -p "$pid") == "$1" ]] || return 0
    kill "$pid"
    timeout 20 tail --pid "$pid" -s 0.2 -f /dev/null || kill -9 "$pid" || true
}

stop() {
    [[ -d $STATE ]] || fail "the test cluster is not set up, so nothing was changed"
    if [[ -s $STATE/slurmctld.pid ]] && scancel --partition main --signal KILL --full; then
        for _ in {1..80}; do
            [[ -n $(squeue --noheader) ]] || break
            sleep 0.5
        done
    fi
    end_daemon slurmd
    end_daemon slurmctld
    end_daemon munged
    rm -f $CONF "$(dirname $CONF)/gres.conf"
    [[ ! -s $STATE/packages ]] || xargs apt-get purge -y -qq <"$STATE/packages" >/dev/null
    [[ ! -d $(dirname $CONF) ]] || rmdir "$(dirname $CONF)"
    rm -r "$STATE"
}

case ${1:-} in
start | stop) "$1" ;;
*) fail "usage: $0 start|stop" ;;
esac
