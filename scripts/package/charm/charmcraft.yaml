# SPDX-License-Identifier: GPL-2.0-or-later
# A subordinate charm that profiles the machines of another application.
name: ehprof
type: charm
title: ehprof
summary: Continuous profiler that needs neither eBPF nor frame pointers
description: |
  Installs ehprof on each machine of an application, and sends its profiles to
  Pyroscope or an OpenTelemetry Collector. The unit's status is the result of
  `ehprof check`.
subordinate: true

platforms:
  ubuntu@20.04:amd64:
  ubuntu@22.04:amd64:
  ubuntu@24.04:amd64:
  ubuntu@20.04:arm64:
  ubuntu@22.04:arm64:
  ubuntu@24.04:arm64:

parts:
  charm:
    plugin: charm
    source: .

requires:
  host:
    interface: juju-info
    scope: container
  pyroscope:
    interface: http
    limit: 1
    optional: true
  otlp:
    interface: http
    limit: 1
    optional: true

resources:
  reader:
    type: file
    filename: ehprof.deb
    description: The ehprof deb. If empty, it comes from the machine's repositories.
  module:
    type: file
    filename: ehprof-module.deb
    description: >
      The ehprof-dkms deb, or a prebuilt module's. If empty, ehprof-dkms comes
      from the machine's repositories.

config:
  options:
    pyroscope:
      type: string
      description: Pyroscope's URL. It takes the place of that relation.
    otlp:
      type: string
      description: A Collector's OTLP/HTTP URL. It takes the place of that relation.
    tokens:
      type: secret
      description: >
        A secret with the key pyroscope-token, otlp-token or both. A token goes
        only to a URL from the configuration, never to one from a relation.
    tenant:
      type: string
      description: Sent to each server as X-Scope-OrgID.
    labels:
      type: string
      description: Labels for every profile, as KEY=VALUE with spaces between them.
    frequency:
      type: int
      default: 19
      description: Samples a second on each CPU.
