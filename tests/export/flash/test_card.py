import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml

from edge_runtime.agent.config import load_config
from export.flash.first_boot import HOOK

BOOTED = "console=tty1 rootwait ds=nocloud;i=rpi-imager-1785669459115 cfg80211.ieee80211_regdom=GB\n"
GENERATORS = Path("/lib/systemd/system-generators")
OWN_CONFIG = "#cloud-config\nhostname: shed\nusers:\n- name: ann\nruncmd:\n- [systemctl, enable, ssh]\n- reboot\n"
OWN_SCRIPT = "#!/bin/bash\n\nset +e\necho 'Wi-Fi café'\nrm -f /boot/firstrun.sh\nexit 0\n"


def files_of(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def holding(folder, secret):
    return [name for name, content in files_of(folder).items() if secret.encode() in content]


def test_the_card_has_the_gateways_settings_and_no_key(flash, site, card):
    flash("--set", "recording.keep=30d")
    config = load_config(card / "kithwatch/etc/gateway.toml")
    assert (config.gateway, config.broker.url, config.recording.keep) == ("pi", "mqtt://broker.example", 30 * 86400)
    assert (card / "kithwatch/etc" / config.bundle.name).read_bytes() == site.bundle.read_bytes()
    assert (card / "kithwatch/etc" / config.trust.name).read_bytes() == (site.keys / "trust.json").read_bytes()
    assert {name.rpartition("/")[2] for name in files_of(card) if not name.endswith(".deb")} == {
        *("user-data", "firstrun.sh", "install.sh", "SHA256SUMS", "gateway.toml", "site.kith", "trust.json")
    }


@pytest.mark.parametrize("way", ["url", "file", "variable"])
def test_a_password_is_in_one_private_file_only(flash, card, tmp_path, monkeypatch, way):
    if way == "url":
        said = flash(broker="mqtt://pi:s3cret%20w%C3%B6rd@broker.example")
    elif way == "file":
        (tmp_path / "password").write_text("s3cret wörd\r\n", "utf-8-sig")
        said = flash("--password-file", tmp_path / "password")
    else:
        monkeypatch.setenv("KITH_GATEWAY_PASSWORD", "s3cret wörd")
        said = flash()
    broker = load_config(card / "kithwatch/etc/gateway.toml").broker
    assert (broker.username, str(broker.password_file)) == ("pi", "/etc/kithwatch/secrets/broker.password")
    assert holding(card, "s3cret") == ["kithwatch/etc/secrets/broker.password"] and "s3cret" not in said.output
    secret = card / "kithwatch/etc/secrets/broker.password"
    assert (secret.read_text("utf-8"), secret.stat().st_mode & 0o077) == ("s3cret wörd", 0)


def test_neither_the_workstations_nor_the_last_gateways_password_is_on_the_card(flash, card, monkeypatch):
    monkeypatch.setenv("KITH_BROKER_PASSWORD", "workstation-s3cret")
    assert "has no password" in flash(broker="mqtt://pi@broker.example", exits=2).stderr
    flash(broker="mqtt://first:s3cret@broker.example", gateway="first")
    flash(gateway="second")
    assert not holding(card, "s3cret")


def test_a_further_brokers_login_is_carried_too(flash, card, tmp_path, monkeypatch):
    monkeypatch.setenv("LORA", "s3cret")
    (config := tmp_path / "gateway.toml").write_text('[brokers."a/b"]\nusername = "farm"\npassword_env = "LORA"\n')
    flash("--config", config)
    table = tomllib.loads((card / "kithwatch/etc/gateway.toml").read_text())["brokers"]["a/b"]
    assert holding(card, "s3cret") == [table["password_file"].replace("/etc/kithwatch", "kithwatch/etc")]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_certificates_are_carried_but_never_a_cas_key(flash, card, tmp_path):
    cert, key, both = (tmp_path / name for name in ("cert.pem", "key.pem", "both.pem"))
    new = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=pi".split()  # noqa: SIM905
    subprocess.run([*new, "-keyout", key, "-out", cert], check=True, capture_output=True)
    both.write_text(cert.read_text() + key.read_text())
    assert "CA's private key" in flash("--ca-file", both, broker="mqtts://broker.example", exits=2).stderr
    flash("--ca-file", cert, "--cert-file", cert, "--key-file", key, broker="mqtts://broker.example")
    assert holding(card, "PRIVATE KEY") == ["kithwatch/etc/secrets/broker.key.pem"]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_the_owners_files_are_merged_once(flash, card, encoding, newline):
    (card / "user-data").write_text(OWN_CONFIG, encoding, newline=newline)
    (card / "firstrun.sh").write_text(OWN_SCRIPT, encoding, newline=newline)
    flash()
    first, own = files_of(card), yaml.safe_load(OWN_CONFIG)
    assert first["user-data"].startswith(b"#cloud-config\n")
    assert yaml.safe_load(first["user-data"]) == own | {"runcmd": [HOOK, *own["runcmd"]]}
    assert first["firstrun.sh"].decode() == OWN_SCRIPT.replace("\n", f"\n{HOOK}\n", 1)
    flash()
    assert files_of(card) == first


def test_a_file_named_with_merge_never_replaces_the_cards_own(flash, card, tmp_path):
    (mine := tmp_path / "mine.yaml").write_text(OWN_CONFIG)
    for _ in range(2):
        flash("--merge", mine)
    assert yaml.safe_load((card / "user-data").read_text())["hostname"] == "shed"
    (card / "user-data").write_text("#cloud-config\nhostname: other\n")
    assert "would replace" in flash("--merge", mine, exits=2).stderr


@pytest.mark.parametrize(("cloud_init", "started"), [(False, 1), (True, 0)])
def test_firstrun_is_started_only_on_a_card_with_no_cloud_init(flash, card, cloud_init, started):
    (card / "cmdline.txt").write_text("console=tty1 rootwait\n")
    if cloud_init:
        (card / "meta-data").touch()
    for _ in range(2):
        flash()
    (line,) = (card / "cmdline.txt").read_text().splitlines()
    assert line.startswith("console=tty1 rootwait") and line.count("systemd.run=/boot/firstrun.sh") == started


@pytest.mark.skipif(not GENERATORS.is_dir(), reason="needs systemd-analyze")
def test_a_card_whose_cloud_init_has_run_installs_during_its_next_ordinary_boot(flash, card, tmp_path):
    (card / "cmdline.txt").write_text(BOOTED)
    (card / "meta-data").write_text("instance-id: rpi-imager-1785669459115\n")
    flash()
    words = (card / "cmdline.txt").read_text()
    assert words.startswith(BOOTED.strip())
    (units := tmp_path / "units").mkdir()
    for generator in ("systemd-run-generator", "systemd-debug-generator"):
        subprocess.run([GENERATORS / generator, *[units] * 3], env={"SYSTEMD_PROC_CMDLINE": words}, check=True)
    assert (units / "multi-user.target.wants/kernel-command-line.service").is_symlink()
    unit = (units / "kernel-command-line.service").read_text()
    assert "ExecStart=/boot/firmware/kithwatch/install.sh\n" in unit
    assert "Action=" not in unit  # by default the machine would power off after it


def test_a_websockets_path_is_carried_and_a_token_is_refused(flash, card):
    assert "token" in flash(broker="wss://broker.example/ws?key=s3cret", exits=2).stderr
    flash(broker="wss://broker.example/ws")
    assert load_config(card / "kithwatch/etc/gateway.toml").broker.url == "wss://broker.example/ws"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("user-data", b"#cloud-config\nusers: [\n", "not valid YAML"),
        ("user-data", b"#cloud-config\nruncmd: reboot\n", "`runcmd` a list"),
        ("user-data", b"## template: jinja\n#cloud-config\n", "starts with #cloud-config"),
        ("user-data", "#cloud-config\n".encode("utf-16"), "must be UTF-8"),
        ("firstrun.sh", b"#!/usr/bin/python3\n", "must start with #!/bin/sh"),
        ("cmdline.txt", b"rootwait systemd.run=/boot/other.sh", "another first-boot script"),
        ("kithwatch/pyproject.toml", b"", "not written by `kith flash`"),
    ],
)
def test_what_cannot_be_merged_is_refused_and_nothing_is_written(flash, card, name, content, message):
    (card / name).parent.mkdir(exist_ok=True)
    (card / name).write_bytes(content)
    assert message in flash(exits=2).stderr
    assert files_of(card) == {name: content}


def test_bad_settings_and_a_device_as_the_output_are_refused(flash, card, tmp_path):
    os.mkfifo(device := tmp_path / "device")
    assert "where its boot partition is mounted" in flash(output=device, exits=2).stderr
    assert "is no id" in flash(gateway="a/b", exits=2).stderr
    assert "URL must look like" in flash(broker="http://broker.example", exits=2).stderr
    assert "without its certificate" in flash("--set", "broker.key_file=absent.pem", exits=2).stderr
    assert "unknown key" in flash("--set", "recording.kep=1d", exits=2).stderr
    assert not files_of(card)


@pytest.mark.skipif(not shutil.which("cloud-init"), reason="needs cloud-init")
def test_cloud_inits_schema_takes_the_merged_file(flash, card):
    (card / "user-data").write_text(OWN_CONFIG)
    flash()
    subprocess.run(["cloud-init", "schema", "--config-file", card / "user-data"], check=True)


@pytest.mark.skipif(not shutil.which("shred"), reason="needs GNU coreutils")
@pytest.mark.parametrize(
    ("system", "message"),
    [("armhf", "needs a 64-bit system"), ("amd64", "--arch amd64"), ("arm64", "missing or damaged")],
)
def test_the_installer_says_why_it_stops_and_still_erases_the_password(flash, card, tmp_path, system, message):
    (card / "cmdline.txt").write_text(BOOTED)
    (card / "meta-data").touch()
    flash(broker="mqtt://pi:s3cret@broker.example")
    (card / "kithwatch/etc/site.kith").write_bytes(b"damaged")
    # These stand for the gateway's. If the installer went on, it would stop at `install` and change nothing here.
    for name, body in {"id": "echo 0", "dpkg": f"echo {system}", "install": "exit 1", "sync": "true"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    done = subprocess.run(["sh", card / "kithwatch/install.sh"], env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert done.returncode == 1 and message in (card / "kithwatch/install.log").read_text()
    assert not holding(card, "s3cret")
    assert (card / "cmdline.txt").read_text() == BOOTED
