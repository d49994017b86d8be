# shellcheck shell=sh
export LOOPX_JOB_ID="$1" LOOPX_WORKSPACE="$4"
root=$2 record=$3
shift 4
finish() { echo "$1" >"$record/exit.part" && mv "$record/exit.part" "$record/exit"; }
if [ ! -e "$record/prepared" ]; then
    echo "loopx: node $(uname -n) cannot see the project at $root" >&2
    exit 125
fi
(set -C && echo "${SLURM_JOB_ID-}" >"$record/started") || exit 125
exec >>"$record/output.log" 2>&1
cd "$root" && mkdir -p "$LOOPX_WORKSPACE" || { finish 125; exit 125; }
