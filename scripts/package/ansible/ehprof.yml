# SPDX-License-Identifier: GPL-2.0-or-later
# Applies the role to every host of the inventory.
---
- name: Profile every host
  hosts: all
  become: true
  roles: [ehprof]
