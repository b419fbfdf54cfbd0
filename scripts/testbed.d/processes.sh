# shellcheck shell=bash disable=SC2154
# Starting and ending the servers and the user's command.

server_pids=()

# serve NAME COMMAND...: in a session of its own, so that it outlasts a Ctrl-C until the command has ended.
serve() {
    local name=$1
    shift
    # Most servers are Go programs, which collect less garbage if they may use more memory.
    GOGC=400 setsid setpriv --pdeathsig KILL "$@" >"$scratch/$name.log" 2>&1 </dev/null &
    server_pids+=($!)
}

# In a PID namespace of its own, so that every guest and dnsmasq ends when the daemon does.
serve_with_children() {
    # shellcheck disable=SC2016 # the inner shell expands it
    serve "$1" unshare --pid --mount-proc --kill-child sh -c '"$@"; exit' sh "${@:2}"
}

# A fresh sysfs shows this namespace's interfaces. Incus still needs the cgroup mounts under it.
set_up_private_network() {
    ip link set lo up
    mkdir "$scratch/cgroup"
    mount --rbind /sys/fs/cgroup "$scratch/cgroup"
    mount -t sysfs sysfs /sys
    mount --no-mtab --move "$scratch/cgroup" /sys/fs/cgroup
}

# await NAME COMMAND...: until the command succeeds, or the server that was started last has died.
await() {
    local name=$1 deadline=$((SECONDS + 120))
    shift
    until "$@" >/dev/null 2>&1 </dev/null; do
        if ((SECONDS > deadline)) || ! kill -0 "${server_pids[-1]}" 2>/dev/null; then
            tail -n 30 "$scratch/$name.log" >&2
            die "$name did not start"
        fi
        sleep 0.2
    done
}

# Their data is about to be thrown away, so they get no time to save it.
stop_servers() {
    ((${#server_pids[@]} > 0)) || return 0
    { kill -KILL "${server_pids[@]}" && wait "${server_pids[@]}"; } 2>/dev/null || true
}

# The command must get each Ctrl-C exactly once: at a second one Pulumi stops saving its state.
run_and_pass_on_signals() {
    local launcher=() pid status
    if { : </dev/tty; } 2>/dev/null; then
        # The terminal signals the command itself.
        trap : INT
        trap 'kill -TERM "$pid" 2>/dev/null || true' TERM HUP
    else
        launcher=(setsid)
        trap 'kill -INT -- "-$pid" 2>/dev/null || true' INT
        trap 'kill -TERM -- "-$pid" 2>/dev/null || true' TERM HUP
    fi
    "${launcher[@]}" env --default-signal=INT,QUIT -- "$@" <&0 &
    pid=$!
    # A trapped signal ends `wait` early.
    while kill -0 "$pid" 2>/dev/null; do wait "$pid" || true; done
    wait "$pid" && status=0 || status=$?
    return "$status"
}
