"""The VM lab. The API server, the operator, DHCP and the guests all run in a network namespace of their own."""

import shutil
import subprocess

import pytest

from metalshard.bench.agent.site import Site
from metalshard.bench.binaries import binary
from metalshard.bench.controlplane import ControlPlane
from metalshard.bench.process import Child
from tests.node.containment import private_network
from tests.vm import images as image_builder
from tests.vm.guest import HOST_ADDRESS, LEASED_ADDRESS, TAP, Guest


@pytest.fixture(scope="module")
def images():
    return image_builder.build()


@pytest.fixture(scope="module")
def network(images):
    for program in ("etcd", "kube-apiserver"):
        binary(program)  # Downloads need the machine's own network.
    with private_network():
        for command in (
            "link set lo up",
            f"tuntap add {TAP} mode tap",
            f"address add {HOST_ADDRESS}/24 dev {TAP}",
            f"link set {TAP} up",
        ):
            subprocess.run(["ip", *command.split()], check=True)
        yield


@pytest.fixture(scope="module")
def cluster(network):
    with ControlPlane() as plane:
        yield plane


@pytest.fixture
def site(network, images, tmp_path):
    """The real agent, and DHCP set up as docs/provisioning.md says."""
    with Site(tmp_path, HOST_ADDRESS) as site:
        parts = {"kernel": images.kernel, "initramfs": images.initramfs, "esp": images.esp}
        for name, source in (parts | {"bios-loader": images.bios_loader}).items():
            shutil.copy(source, site.folder / name)
        options = f"""
            --no-daemon --conf-file= --port=0 --interface={TAP} --leasefile-ro
            --dhcp-range={LEASED_ADDRESS},{LEASED_ADDRESS} --no-ping --enable-tftp --tftp-root=/usr/lib/ipxe
            --dhcp-match=set:ipxe,175 --dhcp-boot=tag:!ipxe,snponly.efi
            --dhcp-boot=tag:ipxe,{site.gateway_http_url}/boot.ipxe
        """
        dhcp = Child("dnsmasq", ["dnsmasq", *options.split()], tmp_path / "dnsmasq.log")
        yield site
        dhcp.kill()


@pytest.fixture
def flags(site):
    quick = "ipa-lldp-timeout=1 ipa-inspection-dhcp-wait-timeout=0 mitigations=off"
    return [*site.flags(), f"--agent-kernel-arguments=console=ttyS0 quiet net.ifnames=0 {quick}"]


@pytest.fixture
def start_guest(network, threaded_fleet, tmp_path):
    guests = []

    def start(**options):
        guests.append(Guest(threaded_fleet.add(), tmp_path, **options))
        return guests[-1]

    yield start
    for guest in guests:
        guest.stop()
        print(f"--- console\n{guest.console[-20_000:]}")  # pytest shows it if the test failed.
