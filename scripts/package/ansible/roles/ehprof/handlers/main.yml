# SPDX-License-Identifier: GPL-2.0-or-later
# Puts changed settings to use.
---
- name: Restart ehprof
  ansible.builtin.systemd:
    name: ehprof
    state: restarted
