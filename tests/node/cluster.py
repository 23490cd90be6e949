"""A cluster of one real node: the lab's control plane, its controllers, containerd, kubelet and kube-proxy."""

import contextlib
import json
import resource
from pathlib import Path

from metalshard.bench.binaries import binary
from metalshard.bench.controlplane import ControlPlane
from metalshard.bench.process import Child
from tests.deploy.tools import run
from tests.node.containment import private_cgroups, private_network, v1_hierarchies
from tests.node.images import PAUSE

NODE_IP = "10.200.0.1"
PODS = "10.244.0.0/24"
SERVICES = "10.96.0.0/16"
BMCS = "10.77.0.0/16"

_PROGRAMS = "etcd kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy kubectl helm"
_ENTER = """
for group; do echo $$ > "$group/cgroup.procs"; done
cd "$FOLDER"
exec unshare --mount --pid --cgroup --uts --ipc --fork --kill-child --mount-proc catatonit -- sh "$BOOT"
"""
_CONTAINERD = f"""
version = 2
[plugins."io.containerd.internal.v1.opt"]
path = "/run/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "/run/cni" }}
"""
_CNI = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "plugins": [
        {
            "type": "bridge",
            "isDefaultGateway": True,
            "hairpinMode": True,
            "ipam": {"type": "host-local", "subnet": PODS},
        }
    ],
}
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "cgroupDriver": "cgroupfs",
    "failCgroupV1": False,
    "failSwapOn": False,
    "protectKernelDefaults": True,
    "oomScoreAdj": 0,
    "enforceNodeAllocatable": [],
    "evictionHard": {"memory.available": "0%", "nodefs.available": "0%", "imagefs.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    "resolvConf": "",
    "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
    "volumePluginDir": "/run/volume-plugins",
    "enableServer": False,
}
_KUBE_PROXY = {
    "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
    "kind": "KubeProxyConfiguration",
    "mode": "nftables",
    "oomScoreAdj": 0,
    "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
}
_AUDIT = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
}


@contextlib.contextmanager
def one_node_cluster(folder, archives):
    """Yield the control plane once its node is ready. Requests of service accounts are logged in audit.log."""
    for program in _PROGRAMS.split():
        binary(program)  # There is no way to fetch one from inside.
    with contextlib.ExitStack() as stack:
        stack.enter_context(private_network())
        _wire_network()
        (folder / "audit.yaml").write_text(json.dumps(_AUDIT))
        flags = ["--endpoint-reconciler-type=lease", f"--audit-policy-file={folder}/audit.yaml"]
        flags += [f"--audit-log-path={folder}/audit.log"]
        plane = stack.enter_context(ControlPlane([], address=NODE_IP, flags=flags))

        def start(name, *command, env=None):
            child = Child(name, command, folder / f"{name}.log", env)
            stack.callback(child.kill)
            return child

        common = f"--kubeconfig={plane.kubeconfig}", "--leader-elect=false", "--secure-port=0"
        start("scheduler", binary("kube-scheduler"), *common)
        start(
            "controllers",
            binary("kube-controller-manager"),
            *common,
            f"--root-ca-file={plane.ca_file}",
            f"--flex-volume-plugin-dir={folder}/volume-plugins",
        )
        _configure(folder, archives, plane)
        groups = stack.enter_context(private_cgroups())
        env = {
            "FOLDER": folder,
            "BOOT": Path(__file__).with_name("boot.sh"),
            "KUBELET": binary("kubelet"),
            "KUBE_PROXY": binary("kube-proxy"),
            "KUBECONFIG": plane.kubeconfig,
            "NODE_IP": NODE_IP,
        }
        node = start("node", "sh", "-ec", _ENTER, "sh", *groups, env={key: str(value) for key, value in env.items()})
        node.wait_until(lambda: _schedulable(plane.api.find("/api/v1/nodes/node")), timeout=180)
        yield plane


def _wire_network():
    commands = f"""
        link set lo up
        link add node0 type bridge
        address add {NODE_IP}/24 dev node0
        link set node0 up
        route add {SERVICES} dev node0
        route add local {BMCS} dev lo
    """
    run("ip", "-batch", "-", input=commands)
    for setting in "ipv4/ip_forward", "bridge/bridge-nf-call-iptables":
        Path("/proc/sys/net", setting).write_text("1")


def _configure(folder, archives, plane):
    (folder / "archives").symlink_to(archives)
    (folder / "run/cni").mkdir(parents=True)
    files = {
        "hierarchies": "".join(f"{' '.join(mount)}\n" for mount in v1_hierarchies()),
        "containerd.toml": _CONTAINERD,
        "run/cni/pods.conflist": json.dumps(_CNI),
        "kubelet.yaml": json.dumps(_KUBELET),
        "kube-proxy.yaml": json.dumps(_KUBE_PROXY | {"clientConnection": {"kubeconfig": str(plane.kubeconfig)}}),
    }
    for name, text in files.items():
        (folder / name).write_text(text)


def _schedulable(node):
    conditions = node["status"].get("conditions", []) if node else []
    return any((c["type"], c["status"]) == ("Ready", "True") for c in conditions) and not node["spec"].get("taints")
