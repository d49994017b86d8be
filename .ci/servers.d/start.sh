# shellcheck shell=bash disable=SC2154
# Sourced by .ci/servers inside the namespace, with $scratch and $venv set.

start_servers() {
    ip link set lo up
    # Slurm resolves names with AI_ADDRCONFIG, which finds nothing while 127.0.0.1 is the only address.
    ip address add 127.0.0.2/8 dev lo
    unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY
    export PATH=$venv/bin:$PATH:/usr/sbin DO_NOT_TRACK=1
    for server in ${LOOPX_SERVERS:-slurm mlflow ray}; do "start_$server"; done
    for server in ${LOOPX_SERVERS:-slurm mlflow ray}; do await "$server"; done
}

await() {
    local deadline=$((SECONDS + 300))
    until "$1_is_up" >/dev/null 2>&1; do
        if [ "$SECONDS" -ge "$deadline" ]; then
            echo "$1 did not start:" >&2
            tail -n 30 "$scratch/$1"*.log >&2
            exit 1
        fi
        sleep 1
    done
}

start_slurm() {
    local host
    host=$(hostname -s)
    export SLURM_CONF=$scratch/slurm.conf LOOPX_TEST_SLURM_LOG=$scratch/finished-jobs
    mkdir "$scratch/slurmctld" "$scratch/slurmd"
    echo CgroupPlugin=cgroup/v1 >"$scratch/cgroup.conf"
    # Accounting is off and finished jobs are soon forgotten, which is the hard case for recovery.
    cat >"$SLURM_CONF" <<CONF
ClusterName=loopx
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$scratch/munge.socket
StateSaveLocation=$scratch/slurmctld
SlurmdSpoolDir=$scratch/slurmd
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobCompType=jobcomp/filetxt
JobCompLoc=$LOOPX_TEST_SLURM_LOG
MinJobAge=10
KillWait=5
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=8
PartitionName=main Nodes=ALL Default=YES State=UP
CONF
    mungekey --create --keyfile "$scratch/munge.key"
    munged --force --key-file "$scratch/munge.key" --socket "$scratch/munge.socket" --pid-file "$scratch/munge.pid" \
        --seed-file "$scratch/munge.seed" --log-file "$scratch/slurm-munge.log" 2>>"$scratch/slurm-munge.log"
    slurmctld -D >"$scratch/slurmctld.log" 2>&1 &
    slurmd -D >"$scratch/slurmd.log" 2>&1 &
}

slurm_is_up() { [ "$(sinfo --noheader --format=%T)" = idle ]; }

start_mlflow() {
    export MLFLOW_DISABLE_TELEMETRY=true LOOPX_TEST_MLFLOW_URL=http://127.0.0.1:5000
    (cd "$scratch" && MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false exec mlflow server --host 127.0.0.1 --port 5000 \
        --workers 1 --backend-store-uri sqlite:///mlflow.db) >"$scratch/mlflow.log" 2>&1 &
}

mlflow_is_up() { curl --fail --max-time 5 "$LOOPX_TEST_MLFLOW_URL/health"; }

start_ray() {
    export RAY_USAGE_STATS_ENABLED=0 RAY_AUTH_MODE=token LOOPX_TEST_RAY_URL=http://127.0.0.1:8265
    RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
    export RAY_AUTH_TOKEN
    # No --block: it ends the cluster when Ray's client server, which nothing here uses, times out on a busy machine.
    HOME=$scratch ray start --head --node-ip-address 127.0.0.1 --disable-usage-stats --num-cpus 2 \
        --object-store-memory 100000000 --temp-dir "$scratch/ray" >"$scratch/ray.log" 2>&1 &
}

# The API answers a while before it can take a job.
ray_is_up() {
    grep -q 'Ray runtime started' "$scratch/ray.log" &&
        curl --fail --max-time 60 --json '{"entrypoint": "true"}' --header @- "$LOOPX_TEST_RAY_URL/api/jobs/" \
            <<<"Authorization: Bearer $RAY_AUTH_TOKEN"
}
