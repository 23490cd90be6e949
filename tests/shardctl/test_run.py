import pytest
from click.testing import CliRunner

from metalshard.settings.operator import Settings
from metalshard.shardctl import flags
from metalshard.shardctl.commands.run import command


def parse(*arguments):
    return flags.settings_from(Settings, command.make_context("run", list(arguments)).params)


def test_flags_are_unique_and_default_to_the_settings():
    assert len({option.name for option in command.params}) == len(command.params)
    assert parse() == Settings()


def test_variables_stand_in_for_flags(monkeypatch):
    monkeypatch.setenv("METALSHARD_NAMESPACES", "a, b")
    monkeypatch.setenv("METALSHARD_TAKEDOWN_BUDGET", "false")
    monkeypatch.setenv("METALSHARD_BMC_BURST", "7")
    settings = parse("--bmc-burst", "9")
    assert (settings.namespaces, settings.fleet.takedown_budget, settings.bmc.bmc_burst) == (("a", "b"), False, 9)


@pytest.mark.parametrize(
    "bad", ["--workers=-1", "--namespaces=a,B/c", "--bmc-rate=0", "--http-address=x", "--metrics-auth"]
)
def test_a_bad_value_names_its_flag(bad):
    result = CliRunner().invoke(command, [bad])
    assert result.exit_code == 2
    assert f"Error: {bad.partition('=')[0]}" in result.output
