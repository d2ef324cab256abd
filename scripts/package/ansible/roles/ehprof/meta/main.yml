# SPDX-License-Identifier: GPL-2.0-or-later
# Describes the role.
---
galaxy_info:
  author: The ehprof project
  description: Installs, configures and starts the ehprof profiler
  license: GPL-2.0-or-later
  min_ansible_version: "2.14"
dependencies: []
