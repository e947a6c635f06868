"""Set-up's routes, off the path that the browser test takes."""

import io
import zipfile

import psutil
import pytest

from edge_runtime.bundle.bundle import Bundle
from export.flash.package import package_name
from tests.export.flash.conftest import package, wheels  # noqa: F401
from tests.support.live import needs_mosquitto, wait_for
from tests.support.owner import Refused
from tests.support.webhook import SECRET
from training.serve.owner import exports, first_bundle
from training.serve.owner.routes import OwnersPages

SITE = {"name": "works", "timezone": "UTC"}
CSV = b"time,pump/flow\n" + b"".join(b"2026-01-05T00:%02d:00Z,%d\n" % (minute, minute) for minute in range(30))


def test_every_route_needs_the_token(owner):
    routes = OwnersPages(owner.server).routes()
    asked = [(method, route.path) for route in routes for method in getattr(route, "methods", None) or ["GET"]]
    assert len(asked) > 30
    assert {owner.request(method, path, with_token=False)[0] for method, path in asked} == {401}


@pytest.mark.parametrize("name", ["../site.toml", "a/b.csv", "a\\b.csv", ".hidden", "", "a\nb", "x" * 300])
def test_an_upload_cannot_choose_its_folder(owner, name):
    with pytest.raises(Refused, match="rename the file"):
        owner.upload(name, CSV)
    assert not owner.folder.config.exists()
    assert not (owner.folder.root / "exports").exists()


def test_an_upload_that_is_too_large_leaves_nothing_and_none_replaces_another(owner, monkeypatch):
    with pytest.raises(Refused, match="2 GiB at most"):
        owner.upload("big.csv", b"", **{"content-length": str(exports.MAX_EXPORT_BYTES + 1)})
    monkeypatch.setattr(exports, "MAX_EXPORT_BYTES", len(CSV))
    with pytest.raises(Refused, match="at most"):
        owner.upload("big.csv", iter([CSV, b"more"]))  # with no stated length
    owner.upload("pump.csv", CSV)
    with pytest.raises(Refused, match="already"):
        owner.upload("pump.csv", b"other")
    assert {path.name: path.read_bytes() for path in (owner.folder.root / "exports").iterdir()} == {"pump.csv": CSV}


def test_a_url_that_fails_its_test_is_neither_kept_nor_quoted(owner, webhook, caplog):
    webhook.answer = lambda _: 403
    for url, why in [(webhook.url, "HTTP status 403"), (f"nonsense://{SECRET}", "not one that Apprise can use")]:
        with pytest.raises(Refused, match=why) as refusal:
            owner.post("notifications/add", url=url)
        assert SECRET not in f"{refusal.value}{caplog.text}"
    assert not owner.folder.settings_file.exists()

    webhook.answer = lambda _: 200
    owner.post("notifications/add", url=webhook.url, severity="critical")
    owner.post("notifications/timing", quiet_hours=["22:00", "07:00"])
    [destination] = owner.get("notifications")["destinations"]
    assert owner.folder.settings_file.stat().st_mode & 0o077 == 0
    owner.post("notifications/remove", name=destination["id"])
    assert owner.folder.settings().notifications.to == ()
    assert owner.server.notifier.settings.quiet_hours == ("22:00", "07:00")


@needs_mosquitto
def test_a_password_is_kept_apart_and_goes_to_no_other_broker(live, owner):
    first = live.new_broker()
    second = live.new_broker()
    stored = owner.folder.state / "broker-password"
    owner.post("broker", url=first.url.replace("//", "//me:s%40fe@"))
    assert "fe@" not in owner.folder.settings_file.read_text() + repr(owner.get("broker"))
    owner.post("broker", url=first.url, username="me")
    assert owner.server.broker.login("") == ("me", "s@fe")

    stopped = live.new_broker(start=False)
    with pytest.raises(Refused, match="cannot reach"):
        owner.post("broker", url=stopped.url, username="me", password="other")
    assert stored.read_text() == "s@fe"
    owner.post("broker", url=second.url, username="me")
    assert owner.server.broker.login("") == ("me", None)
    assert not stored.exists()


@needs_mosquitto
def test_without_torch_and_over_restarts_it_ends_in_a_gateway(live, owner, package, monkeypatch):  # noqa: F811
    monkeypatch.setattr(first_bundle, "can_train", lambda: False)
    owner.post("broker", url=live.new_broker().url)
    with pytest.raises(Refused, match="finish the step"):
        owner.post("complete", step="gateway")
    owner.post("complete", step="broker")
    owner.post("sensors", **SITE)
    owner.post("complete", step="sensors")
    with pytest.raises(Refused, match="no sensor yet"):
        owner.post("complete", step="history")
    owner.upload("pump.csv", CSV)
    with pytest.raises(Refused, match="not been read"):
        owner.post("complete", step="history")
    owner.run("reading")

    owner.__exit__()
    owner.__enter__()
    assert owner.get("reached") == "history"
    owner.post("complete", step="history")
    owner.run("training")
    manifest = Bundle.read(owner.folder.first_bundle).manifest
    assert ([sensor.name for sensor in manifest.sensors], manifest.tasks) == (["pump/flow"], {})
    assert owner.table["history"]["files"] == ["exports/pump.csv"]
    owner.post("complete", step="training")
    owner.post("complete", step="notifications")
    owner.post("keys", passphrase="long enough to keep")
    with pytest.raises(Refused, match="download the backup first"):
        owner.post("keys/remove-root")

    text = owner.folder.config.read_text()
    owner.folder.config.write_text(text + "high = 5\n")
    with pytest.raises(Refused, match="as it is now"):
        owner.post("gateway", name="here")
    owner.folder.config.write_text(text)

    owner.post("gateway", name="here")
    wait_for(lambda: owner.get("gateway")["is_online"], "the gateway")
    [agent] = [each for each in psutil.Process().children() if "training.serve.child" in " ".join(each.cmdline())]
    listener = live.listen()
    agent.kill()
    wait_for(lambda: listener.heard("kith/here/availability")[-2:] == ["offline", "online"], "its new start")

    (owner.folder.root / package_name("arm64")).symlink_to(package)
    owner.run("flashing", gateway="pi", url="mqtt://nas:1883", username='p"i', password="its own")
    files = zipfile.ZipFile(io.BytesIO(owner.request("GET", "/owner-files/kithwatch-gateway.zip")[1]))
    assert files.read("kithwatch/etc/site.kith") == owner.folder.first_bundle.read_bytes()
    assert files.read("kithwatch/etc/secrets/broker.password") == b"its own"
    assert {"kithwatch/install.sh", package.name} <= set(files.namelist())
    assert owner.folder.settings().local_gateway is None
    wait_for(lambda: not owner.server.site.gateways.statuses(), "the first gateway to leave the broker")

    owner.post("complete", step="gateway")
    assert owner.request("GET", "/owner-files/kithwatch-gateway.zip")[0] == 404
    with pytest.raises(Refused, match="set-up has finished"):
        owner.post("sensors", **SITE)
