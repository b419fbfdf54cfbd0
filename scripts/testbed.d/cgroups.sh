# shellcheck shell=bash
# A subtree of cgroups that holds the node and all its pods.

own_cgroups=()

has_cgroup_v2() { [[ $(stat --file-system --format %T /sys/fs/cgroup) == cgroup2fs ]]; }

# One in each hierarchy. They are the caller's own, so that the caller's limits also hold for the pods.
v1_parents() {
    local controllers path mount_point root
    while IFS=: read -r _ controllers path; do
        [[ -n $controllers ]] || continue
        read -r mount_point root < <(findmnt --noheadings --first-only --types cgroup --options "$controllers" \
            --output TARGET,FSROOT) || continue
        echo "$mount_point/${path#"$root"}"
    done </proc/self/cgroup
}

# A cgroup that has processes cannot hand controllers on. So this is the nearest one above the caller that does.
v2_parent() {
    local parent
    parent=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
    until (($(tr ' ' '\n' <"$parent/cgroup.subtree_control" | grep -cxE 'cpu|memory|pids') == 3)); do
        [[ ! $parent -ef /sys/fs/cgroup ]] ||
            die "no cgroup above this process hands on cpu, memory and pids. In a container, use --cgroupns=host"
        parent=${parent%/*}
    done
    echo "$parent"
}

make_cgroups() {
    local parents parent setting
    if has_cgroup_v2; then parents=$(v2_parent); else parents=$(v1_parents); fi
    while read -r parent; do
        own_cgroups+=("$parent/$1")
        mkdir "$parent/$1" || die "the node needs cgroups that it may write to"
        # In version 1, a cpuset takes no process until it has these.
        for setting in cpuset.cpus cpuset.mems; do
            has_cgroup_v2 || [[ ! -e $parent/$setting ]] || cat "$parent/$setting" >"$parent/$1/$setting"
        done
    done <<<"$parents"
}

# A cgroup can go only once its processes have ended, which they do a moment after their PID namespace is killed.
remove_cgroups() {
    local cgroup deadline=$((SECONDS + 60))
    for cgroup in "${own_cgroups[@]}"; do
        until [[ ! -e $cgroup ]] || find "$cgroup" -depth -type d -delete 2>/dev/null; do
            ((SECONDS < deadline)) || { say "could not remove the cgroup $cgroup" && break; }
            sleep 0.1
        done
    done
}

# The rest is for a process that has joined the subtree, and then made a cgroup namespace.

# In version 2, the subtree's root must be empty before the kubelet can use its controllers.
move_to_leaf_cgroup() {
    has_cgroup_v2 || return 0
    mkdir "$1/daemons"
    echo $$ >"$1/daemons/cgroup.procs"
    sed -E 's/[a-z_]+/+&/g' "$1/cgroup.controllers" >"$1/cgroup.subtree_control"
}

# A fresh mount shows only the subtree, so the kubelet's /kubepods lands in there.
mount_own_cgroups() {
    local controllers name is_v2=false
    ! has_cgroup_v2 || is_v2=true
    mount -t tmpfs tmpfs /sys/fs/cgroup
    [[ $is_v2 == false ]] || { mount -t cgroup2 cgroup2 /sys/fs/cgroup; return; }
    while IFS=: read -r _ controllers _; do
        [[ -n $controllers && -n $(findmnt --types cgroup --options "$controllers") ]] || continue
        mkdir "/sys/fs/cgroup/${controllers#name=}"
        mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
        [[ $controllers != *,* ]] || for name in ${controllers//,/ }; do ln -s "$controllers" "/sys/fs/cgroup/$name"; done
    done </proc/self/cgroup
}
