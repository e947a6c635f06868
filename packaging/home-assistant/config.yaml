# This app has not been built or run by the project: see docs/flash.md.
name: Kithwatch
slug: kithwatch
version: "0.1.0"
description: Learns how your sensors move together, and tells you when they do not
stage: experimental
arch: [aarch64, amd64]
startup: application
timeout: 60
backup: cold
services: ["mqtt:want"]
map:
  - type: app_config
    read_only: true
options:
  gateway: home
schema:
  gateway: match(^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$)
  broker: str?
  username: str?
  password: password?
