#!/usr/bin/env bash
# sandbox.sh hold DIR CONTROLLER...: a machine for one node, made of namespaces and cgroups that are named after DIR.
#   It prints the pid of its init once it can be entered. Each line of input then names a daemon, whose command is
#   in DIR/NAME.argv. At the end of input, however the caller went, every process dies and DIR is removed.
# sandbox.sh clear DIR: removes what a holder left because it was itself killed.
set -euo pipefail
stage=$1 dir=$2
controllers=("${@:3}")

# Below the caller's own cgroup, so that the caller's limits bind the pods too.
cgroup_for() {
  local own
  own=$(sed -nE "s/^[0-9]+:([^:]*[,=])?$1(,[^:]*)?://p" /proc/self/cgroup)
  echo "/sys/fs/cgroup/$1${own%/}/${dir##*/}"
}

clear_sandbox() {
  local cgroup tries
  touch "$dir/cgroups"
  while read -r cgroup; do
    # A cgroup stays busy for a moment after its last process has died.
    for ((tries = 0; tries < 100; tries++)); do
      [[ -d $cgroup ]] || break
      find "$cgroup" -depth -type d -delete 2>/dev/null || sleep 0.1
    done
    [[ ! -d $cgroup ]] || { echo "$cgroup is still in use" >&2; return 1; }
  done <"$dir/cgroups"
  rm -rf --one-file-system "$dir"
}

make_cgroups() {
  local controller cgroup
  for controller in "${controllers[@]}"; do
    cgroup=$(cgroup_for "$controller")
    echo "$cgroup" >>"$dir/cgroups"
    mkdir -p "$cgroup"
    if [[ $controller == cpuset ]]; then
      cat "$cgroup/../cpuset.cpus" >"$cgroup/cpuset.cpus"
      cat "$cgroup/../cpuset.mems" >"$cgroup/cpuset.mems"
    fi
  done
}

mount_kernel_views() {
  local controller hierarchies options
  # Controllers that share a hierarchy, such as cpu and cpuacct, can only be mounted together.
  hierarchies=$(cut -d: -f2 /proc/self/cgroup)
  mount -n -t proc proc /proc
  umount -n --lazy /sys
  mount -n -t sysfs -o ro sysfs /sys
  mount -n -t tmpfs cgroups /sys/fs/cgroup
  for controller in "${controllers[@]}"; do
    options=$(grep -E "(^|[,=])$controller(,|$)" <<<"$hierarchies")
    mkdir "/sys/fs/cgroup/$controller"
    mount -n -t cgroup -o "${options/#name=/none,name=}" cgroup "/sys/fs/cgroup/$controller"
  done
}

# No namespace covers these settings, so the node may not write them. A kubelet demands certain values, and is shown
# files that hold them.
shield_sysctls() {
  local tree key value
  for tree in /proc/sys/{fs,kernel,vm}; do mount -n --bind -o ro "$tree" "$tree"; done
  while read -r key value; do
    echo "$value" >"/run/${key##*/}"
    mount -n --bind "/run/${key##*/}" "/proc/sys/$key"
  done <<END
kernel/keys/root_maxbytes 25000000
kernel/keys/root_maxkeys 1000000
kernel/panic 10
kernel/panic_on_oops 1
vm/overcommit_memory 1
vm/panic_on_oom 0
END
}

case $stage in
hold)
  trap clear_sandbox EXIT
  make_cgroups
  # Only the subshell joins the cgroups: this shell must stay outside to remove them.
  (
    while read -r cgroup; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done <"$dir/cgroups"
    exec unshare --cgroup --ipc --mount --net --pid --uts --kill-child bash "$0" init "$dir" "${controllers[@]}"
  )
  ;;
init)
  [[ $$ == 1 ]] || { echo "init must be the first process of a PID namespace" >&2; exit 1; }
  read -r outer_pid _ </proc/self/stat
  cd "$dir"
  mount_kernel_views
  mount -n -t tmpfs run /run
  mkdir -p var/lib var/log
  mount -n --bind var/lib /var/lib
  mount -n --bind var/log /var/log
  shield_sysctls
  # For the kubelet's volumes. unshare has made every mount private, so none reaches the machine.
  mount -n --make-rshared /
  echo "$outer_pid"
  while read -r name; do
    mapfile -d '' argv <"$name.argv"
    "${argv[@]}" </dev/null >"$name.log" 2>&1 &
  done
  ;;
clear) clear_sandbox ;;
esac
