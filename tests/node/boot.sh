#!/bin/sh
# The node's init: runs in new mount, PID, cgroup, UTS and IPC namespaces, in the node's folder.
set -eu
[ "$PPID" = 1 ] || { echo "not in a PID namespace of its own" >&2; exit 1; }

hostname node
mount -t sysfs sysfs /sys
if [ -s hierarchies ]; then
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r target type options; do
    mkdir "$target"
    mount -t "$type" -o "$options" cgroup "$target"
  done < hierarchies
else
  # Under cgroup v2 only a group with no processes can hand controllers down.
  mount -t cgroup2 cgroup /sys/fs/cgroup
  mkdir /sys/fs/cgroup/init
  for pid in 1 $$; do echo "$pid" > /sys/fs/cgroup/init/cgroup.procs; done
  sed 's/\</+/g' /sys/fs/cgroup/cgroup.controllers > /sys/fs/cgroup/cgroup.subtree_control
fi

for folder in run var/lib var/log; do
  mkdir -p "$folder"
  mount --bind "$folder" "/$folder"
done

# kubelet insists on three machine-wide settings. It is shown files that hold them, and can change none.
for folder in vm kernel fs; do
  mount --bind -o ro "/proc/sys/$folder" "/proc/sys/$folder"
done
show() {
  echo "$2" > "/run/$(basename "$1")"
  mount --bind "/run/$(basename "$1")" "/proc/sys/$1"
}
show vm/overcommit_memory 1
show kernel/panic 10
show kernel/panic_on_oops 1
mount --make-rshared /

containerd --config containerd.toml > containerd.log 2>&1 &
for archive in archives/*_*.tar; do
  name=localhost/$(basename "${archive%%_*}")
  ctr --connect-timeout 60s --namespace k8s.io images import --base-name "$name" --digests "$archive"
done
"$KUBE_PROXY" --config kube-proxy.yaml > kube-proxy.log 2>&1 &
exec "$KUBELET" --config kubelet.yaml --kubeconfig "$KUBECONFIG" --node-ip "$NODE_IP"
