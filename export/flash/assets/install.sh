#!/bin/sh
# Installs Kithwatch and this gateway's settings, with no network: sudo sh kithwatch/install.sh
# It erases the passwords and client keys beside it, and leaves its output in kithwatch/install.log.
set -eu
PATH=$PATH:/usr/sbin:/sbin
umask 022

fail() {
  echo "Kithwatch is NOT installed. $*"
  exit 1
}

erase_secrets() {
  if [ -d kithwatch/etc/secrets ]; then
    find kithwatch/etc/secrets -type f -exec shred --iterations=1 --remove=unlink {} + ||
      echo "The passwords in kithwatch/etc/secrets could not be erased. Delete them yourself."
  fi
}

place_settings() {
  install -d -m 755 /etc/kithwatch
  rm -rf /etc/kithwatch/secrets
  install -d -m 700 /etc/kithwatch/secrets
  for name in site.kith trust.json gateway.toml; do
    install -m 644 "kithwatch/etc/$name" /etc/kithwatch/
  done
  if [ -d kithwatch/etc/secrets ]; then
    find kithwatch/etc/secrets -type f -exec install -m 600 -t /etc/kithwatch/secrets {} +
  fi
  # In this order, a power cut at any point leaves one whole copy for the next boot.
  sync
  touch kithwatch/settings-placed
  sync
}

install_package() {
  # At a first boot, apt's own jobs may hold the lock.
  for _ in $(seq 60); do
    said=$(LC_ALL=C dpkg --install "$1" 2>&1) && break
    case $said in
      *"locked by another process"*) sleep 5 ;;
      *) fail "$said" ;;
    esac
  done
  echo "$said"
  case $said in *"locked by another process"*) fail "Run this again when apt has finished." ;; esac
}

main() {
  trap erase_secrets EXIT
  package=$(sed -n '1s/^[0-9a-f]*  //p' kithwatch/SHA256SUMS)
  system=$(dpkg --print-architecture)
  case $system in
    arm64 | amd64) ;;
    *) fail "It needs a 64-bit system, and this one is $system. Write the card again with Raspberry Pi OS (64-bit)." ;;
  esac
  [ "${package##*_}" = "$system.deb" ] || fail "This system is $system. Run kith flash again with --arch $system."
  sha256sum --check --quiet kithwatch/SHA256SUMS || fail "A file is missing or damaged. Run kith flash again."
  if [ ! -e kithwatch/settings-placed ]; then
    place_settings
  elif [ ! -e /etc/kithwatch/gateway.toml ]; then
    fail "These files have set up a gateway already. Run kith flash for this one, with an id of its own."
  fi
  install_package "./$package"
  echo "Kithwatch is installed. To check it: sudo kith-agent doctor"
}

[ "$(id -u)" = 0 ] || fail "Run this with sudo."
cd "$(dirname "$0")/.."
# On a card's very first boot, the kernel's command line and cloud-init both start this.
exec 9<kithwatch/install.sh
flock 9
true >kithwatch/install.log || fail "This folder is read-only, so its passwords could not be erased. Copy it first."
set +e
(
  set -e
  main
) >kithwatch/install.log 2>&1
status=$?
if [ -f cmdline.txt ] && grep --quiet --fixed-strings '@ONCE@' cmdline.txt; then
  sed -i 's| @ONCE@||' cmdline.txt
fi
sync
cat kithwatch/install.log
exit $status
