# shellcheck shell=bash disable=SC2154
# Sourced by .ci/servers inside the namespace, with $scratch and $venv set.

start_servers() {
    ip link set lo up
    # Slurm resolves names with AI_ADDRCONFIG, which finds nothing while 127.0.0.1 is the only address.
    ip address add 127.0.0.2/8 dev lo
    unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY
    export PATH=$venv/bin:$PATH:/usr/sbin DO_NOT_TRACK=1
    export LOOPX_TEST_UNSHARED_DIR=$scratch/unshared
    mkdir "$LOOPX_TEST_UNSHARED_DIR"
    local servers=${LOOPX_SERVERS:-slurm mlflow ray squid https}
    for server in $servers; do "start_$server"; done
    for server in $servers; do await "$server"; done
}

# Runs a cluster's node, which sees an empty folder in place of $LOOPX_TEST_UNSHARED_DIR.
as_node() {
    # shellcheck disable=SC2016
    unshare --mount sh -c 'mount -t tmpfs tmpfs "$0" && exec "$@"' "$LOOPX_TEST_UNSHARED_DIR" "$@"
}

await() {
    local deadline=$((SECONDS + 300))
    until "$1_is_up" >/dev/null 2>&1; do
        if [ "$SECONDS" -ge "$deadline" ] || [ -e "$scratch/$1.failed" ]; then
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
NodeName=spare NodeAddr=127.0.0.3 CPUs=8 State=DRAIN
PartitionName=main Nodes=$host Default=YES State=UP
PartitionName=short Nodes=$host MaxTime=1 State=UP
PartitionName=drained Nodes=spare State=UP
CONF
    mungekey --create --keyfile "$scratch/munge.key"
    munged --force --key-file "$scratch/munge.key" --socket "$scratch/munge.socket" --pid-file "$scratch/munge.pid" \
        --seed-file "$scratch/munge.seed" --log-file "$scratch/slurm-munge.log" 2>>"$scratch/slurm-munge.log"
    slurmctld -D >"$scratch/slurmctld.log" 2>&1 &
    as_node slurmd -D >"$scratch/slurmd.log" 2>&1 &
}

slurm_is_up() { [ "$(sinfo --noheader --partition=main --format=%T)" = idle ]; }

start_mlflow() {
    export MLFLOW_DISABLE_TELEMETRY=true LOOPX_TEST_MLFLOW_URL=http://127.0.0.1:5000
    (cd "$scratch" && MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false exec mlflow server --host 127.0.0.1 --port 5000 \
        --workers 1 --backend-store-uri sqlite:///mlflow.db) >"$scratch/mlflow.log" 2>&1 &
}

mlflow_is_up() { curl --fail --max-time 5 "$LOOPX_TEST_MLFLOW_URL/health"; }

# The options of node $1. A node whose agents choose their own ports aborts if they start slowly.
ray_options() {
    printf '%s\n' --disable-usage-stats --num-cpus=2 --object-store-memory=100000000 \
        "--node-ip-address=127.0.0.$1" "--min-worker-port=2${1}000" "--max-worker-port=2${1}999" \
        "--dashboard-agent-listen-port=900$1" "--dashboard-agent-grpc-port=901$1" \
        "--runtime-env-agent-port=902$1" "--metrics-export-port=903$1"
}

start_ray() {
    export RAY_USAGE_STATS_ENABLED=0 RAY_AUTH_MODE=token LOOPX_TEST_RAY_URL=http://127.0.0.1:8265
    RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
    export RAY_AUTH_TOKEN
    # No --block: it ends the cluster when Ray's client server, which nothing here uses, times out on a busy machine.
    (
        trap 'cat "$scratch"/ray/session_latest/logs/raylet*.{out,err} >"$scratch/raylet.log" || :
            touch "$scratch/ray.failed"' ERR
        export HOME=$scratch
        mapfile -t options < <(ray_options 1)
        ray start --head "${options[@]}" --temp-dir "$scratch/ray" >"$scratch/ray.log" 2>&1
        mapfile -t options < <(ray_options 2)
        # Declaring a GPU needs no hardware.
        as_node ray start --address 127.0.0.1:6379 "${options[@]}" \
            --num-gpus 1 --resources '{"second_node": 1}' >"$scratch/ray-gpu.log" 2>&1
    ) &
}

# The API answers a while before it can take a job.
ray_is_up() {
    grep -q 'Ray runtime started' "$scratch/ray-gpu.log" &&
        curl --fail --max-time 60 --json '{"entrypoint": "true"}' --header @- "$LOOPX_TEST_RAY_URL/api/jobs/" \
            <<<"Authorization: Bearer $RAY_AUTH_TOKEN"
}

# Debian's default rules: CONNECT only to port 443. Only Squid knows the names in its hosts file.
start_squid() {
    export LOOPX_TEST_PROXY_URL=http://127.0.0.1:3128 LOOPX_TEST_SQUID_LOG=$scratch/squid/access.log
    # Squid drops root before it opens its files.
    chmod o+x "$scratch"
    mkdir "$scratch/squid"
    chown proxy "$scratch/squid"
    echo '127.0.0.1 ray.test tracker.test' >"$scratch/squid/hosts"
    cat >"$scratch/squid/squid.conf" <<CONF
http_port 127.0.0.1:3128
acl SSL_ports port 443
http_access deny CONNECT !SSL_ports
http_access allow localhost
http_access deny all
hosts_file $scratch/squid/hosts
dns_nameservers 127.0.0.1
access_log stdio:$LOOPX_TEST_SQUID_LOG
cache_log $scratch/squid/cache.log
pid_filename none
pinger_enable off
visible_hostname squid.test
CONF
    squid -N -d 1 -f "$scratch/squid/squid.conf" >"$scratch/squid.log" 2>&1 &
}

squid_is_up() { curl --max-time 5 "$LOOPX_TEST_PROXY_URL"; }

# A server on port 443, with a certificate from an authority that is made here.
start_https() {
    export LOOPX_TEST_CA_FILE=$scratch/ca.pem
    # An address of this namespace that is not loopback to a client, so proxy rules apply to it.
    ip address add 192.0.2.1/32 dev lo
    (
        cd "$scratch" || exit
        local new=(req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1)
        openssl "${new[@]}" -subj /CN=loopx-test-ca -keyout ca.key -out ca.pem
        openssl "${new[@]}" -subj /CN=tracker.test -keyout https.key -out https.pem \
            -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \
            -addext subjectAltName=DNS:tracker.test,IP:192.0.2.1
        exec openssl s_server -accept 443 -cert https.pem -key https.key -www
    ) >"$scratch/https.log" 2>&1 &
}

https_is_up() { curl --fail --max-time 5 --cacert "$LOOPX_TEST_CA_FILE" https://192.0.2.1/; }
