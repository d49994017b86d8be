# shellcheck shell=sh disable=SC2154
# Standard input is the record's lock. This shell and its watcher keep it; the job does not get it.
exec 3<&0 </dev/null
(exec "$@" 3<&-) &
job=$!
trap '' HUP INT TERM

# The group ends itself when the file `stop` appears, so the host never signals a pid that may have been reused.
# "-$job" is for programs, such as `timeout`, that move to a group of their own.
(
    until [ -e "$record/stop" ]; do
        kill -0 $$ || kill -KILL "-$job" 0
        sleep 0.25 3<&-
    done
    kill -TERM "-$job" 0
    sleep 5 3<&-
    kill -0 $$ && kill -KILL "-$job" "$job"
    sleep 5 3<&-
    kill -KILL 0
) 2>/dev/null &

wait "$job"
status=$?
kill -KILL "-$job" 2>/dev/null
finish "$status"
kill -KILL 0
