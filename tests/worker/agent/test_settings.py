import pytest

from metalshard.settings.agent import AgentImage, AgentSettings

ONE = {"agent_kernel": ("k",), "agent_initramfs": ("i",), "gateway_url": "https://gateway:6385"}
BAD = {
    "same architectures": ONE | {"agent_initramfs": ("aarch64=i",)},
    "needs --gateway-url": ONE | {"gateway_url": "http://gateway"},
    "as https://HOST": {"preprovisioning_images": "external", "gateway_url": "https://gateway/path"},
    "need --gateway-http-url": ONE | {"network_boot": True},
    "built-in needs": {"preprovisioning_images": "built-in"},
}


def test_images_are_kept_by_architecture():
    lists = {"agent_kernel": ("http://web/k?v=1", "aarch64=/arm/k"), "agent_initramfs": ("x86_64=i", "aarch64=/arm/i")}
    settings = AgentSettings(**ONE | lists, agent_esp=("e",), agent_bios_loader="b")
    assert settings.image("x86_64") == AgentImage("http://web/k?v=1", "i", "e", "b")
    assert settings.image("aarch64") == AgentImage("/arm/k", "/arm/i", "", "")
    assert (settings.enabled, AgentSettings().enabled) == (True, False)


@pytest.mark.parametrize(("cause", "fields"), BAD.items(), ids=BAD)
def test_incomplete_settings_are_refused(cause, fields):
    with pytest.raises(ValueError, match=cause):
        AgentSettings(**fields)
