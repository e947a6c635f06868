blueprint:
  name: Kithwatch alerts on a phone
  description: >-
    Sends a gateway's alerts to a phone, with buttons to acknowledge and snooze them,
    and says when the gateway or its broker has gone away.
  domain: automation
  homeassistant:
    min_version: 2024.10.0
  input:
    problem:
      name: Gateway
      description: The sensor "Problem" of the gateway's device.
      selector:
        entity:
          filter:
            integration: mqtt
            domain: binary_sensor
            device_class: problem
    phone:
      name: Phone
      description: It needs the Home Assistant app.
      selector:
        device:
          filter:
            integration: mobile_app
    lowest:
      name: Lowest severity
      default: warning
      selector:
        select:
          options: [info, warning, critical]
    away_minutes:
      name: Away after
      description: How long the gateway may be unavailable before the phone is told.
      default: 3
      selector:
        number:
          min: 0
          max: 120
          unit_of_measurement: minutes
    can_teach:
      name: Offer "This was normal"
      description: The gateway's open_commands must list "teach".
      default: false
      selector:
        boolean:

# Several alerts can come at once, and the default mode drops all but the first.
mode: queued
max: 100

trigger_variables:
  problem: !input problem
  away_minutes: !input away_minutes

variables:
  lowest: !input lowest
  can_teach: !input can_teach
  severities: [info, warning, critical]
  # "kithwatch_" and the gateway's id. On its own, an id such as 1_0 would be read as a number.
  device: "{{ device_attr(problem, 'identifiers') | map('last') | first }}"
  topics: "kith/{{ device[10:] }}/"

triggers:
  - id: alert
    trigger: mqtt
    topic: kith/+/alerts
    qos: 1
  - id: button
    trigger: event
    event_type: mobile_app_notification_action
  # A state trigger with `for` would never fire for a gateway that is already away when Home Assistant starts.
  - id: away
    trigger: template
    value_template: >-
      {{ is_state(problem, 'unavailable')
         and now() - states[problem].last_changed >= timedelta(minutes=away_minutes) }}
  - id: back
    trigger: state
    entity_id: !input problem
    from: unavailable
    to: ["on", "off"]

actions:
  - choose:
      - conditions:
          - condition: trigger
            id: alert
          - >-
            {{ trigger.topic == topics ~ 'alerts' and trigger.payload_json is defined
               and trigger.payload_json.get('severity') in severities[severities.index(lowest):] }}
        sequence:
          - variables:
              is_open: "{{ trigger.payload_json.state == 'open' }}"
              is_critical: "{{ is_open and trigger.payload_json.severity == 'critical' }}"
          - domain: mobile_app
            type: notify
            device_id: !input phone
            title: "Kithwatch {{ device[10:] }}"
            # The app takes some bare messages for commands, so this one always starts with a word of ours.
            message: >-
              {{ trigger.payload_json.severity | capitalize if is_open else 'Cleared' }}:
              {{ trigger.payload_json.message }}
            data:
              # A repeat, a worsening and the clearing each replace the alert's notification.
              tag: "kithwatch-{{ trigger.payload_json.id }}"
              channel: "Kithwatch {{ 'critical' if is_critical else 'alerts' }}"
              importance: "{{ 'high' if is_critical else 'default' }}"
              priority: high
              ttl: 0
              push:
                interruption-level: "{{ 'critical' if is_critical else 'active' if is_open else 'passive' }}"
              actions: >-
                {% set alert = trigger.payload_json %}
                {% set about = topics ~ alert.id ~ '/' %}
                {% set ack = [{'action': about ~ 'ack', 'title': 'Acknowledge'}] %}
                {% set snooze = [{'action': about ~ 'snooze', 'title': 'Snooze for 8 hours'}] %}
                {% set teach = [{'action': about ~ 'teach', 'title': 'This was normal'}] %}
                {{ (ack if is_open else [])
                   + (snooze if is_open and not is_critical else [])
                   + (teach if can_teach and alert.source in ('anomaly', 'faults') else []) }}

      - conditions:
          - condition: trigger
            id: button
          - "{{ (trigger.event.data.get('action') or '') is match(topics ~ '[^/]+/(ack|snooze|teach)$') }}"
        sequence:
          - action: mqtt.publish
            data:
              topic: "{{ topics }}command/{{ trigger.event.data.action.split('/')[3] }}"
              qos: 1
              payload: >-
                {% set alert, command = trigger.event.data.action.split('/')[2:] %}
                {% set more = {'ack': {}, 'snooze': {'seconds': 28800}, 'teach': {'label': 'normal'}} %}
                {{ dict(more[command], alert=alert) | tojson }}

      - conditions:
          - condition: trigger
            id: away
        sequence:
          - domain: mobile_app
            type: notify
            device_id: !input phone
            title: "Kithwatch {{ device[10:] }}"
            message: The gateway or its broker is away, so no alert can reach you.
            data:
              tag: "{{ device[:59] }}-away"
              channel: Kithwatch critical
              importance: high
              priority: high
              ttl: 0
              push:
                interruption-level: time-sensitive

      - conditions:
          - condition: trigger
            id: back
          - "{{ now() - trigger.from_state.last_changed >= timedelta(minutes=away_minutes) }}"
        sequence:
          - domain: mobile_app
            type: notify
            device_id: !input phone
            title: "Kithwatch {{ device[10:] }}"
            message: The gateway is back.
            data:
              tag: "{{ device[:59] }}-away"
