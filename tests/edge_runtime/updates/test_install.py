"""`kith sign`, then `kith-agent install`."""

import pytest
from click.testing import CliRunner

from edge_runtime.agent.cli.commands.install import command
from edge_runtime.errors import KithError
from tests.support.commands import kith
from tests.support.releases import Site, version

A, B = version(0), version(1, 200_000)


@pytest.fixture
def site(live, keys):
    return Site(live, keys)


def stick(site, bundle, keys=None):
    path = site.live.folder / f"{bundle.digest[:8]}.release"
    kith("sign", site.file(bundle), "--keys", (keys or site.keys).folder, "-o", path)
    return path


def install(site, path, exits=0):
    options = ["--gateway", "gw", "--state", site.live.folder / "gw", "--trust", site.live.folder / "placed.json"]
    result = CliRunner().invoke(command, [*map(str, [path, *options])], catch_exceptions=False)
    assert result.exit_code == exits, result.output
    return result.output


def test_a_running_agent_switches_with_no_further_approval(site, other_site):
    site.start(A, "--set", "updates.approval=true")
    older, newer = stick(site, version(2)), stick(site, B)
    assert "another site" in install(site, stick(site, version(3), other_site), exits=1)
    assert "on trial" in install(site, newer)
    site.wait(lambda status: status["bundle"] == B.digest)
    assert "replayed" in install(site, older, exits=1)


def test_a_stopped_agent_starts_on_it_and_a_damaged_copy_can_be_replaced(site):
    site.start(A).stop()
    path = stick(site, B)
    whole = path.read_bytes()
    for damaged in (whole[:-1000], whole[:-9] + b"X" + whole[-8:]):
        path.write_bytes(damaged)
        assert "damaged or cut short" in install(site, path, exits=1)
    path.write_bytes(whole)
    install(site, path)
    site.start(A)
    assert (site.status()["bundle"], site.status()["update"]["previous"]) == (B.digest, A.digest)


def test_a_bare_bundle_is_no_release(site):
    with pytest.raises(KithError, match="kith sign"):
        install(site, site.file(A))
    assert not (site.live.folder / "gw").exists()


def test_a_release_installed_before_the_first_start_takes_over_from_the_command_line(site):
    install(site, stick(site, B))
    site.start(A)
    assert (site.status()["bundle"], site.status()["update"]["previous"]) == (B.digest, A.digest)
