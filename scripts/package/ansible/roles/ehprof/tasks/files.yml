# SPDX-License-Identifier: GPL-2.0-or-later
# Installs package files. The copies stay, so that a second run changes nothing.
---
- name: Copy the packages
  ansible.builtin.copy:
    src: "{{ item }}"
    dest: /var/cache/ehprof-packages/
    mode: "0644"
  loop: "{{ ehprof_package_files }}"

- name: Install the debs
  ansible.builtin.apt:
    deb: /var/cache/ehprof-packages/{{ item | basename }}
    install_recommends: false
  loop: "{{ ehprof_package_files }}"
  when: ansible_facts.pkg_mgr == 'apt'

# scripts/package/build does not sign them.
- name: Install the rpms
  ansible.builtin.package:
    name: "{{ ehprof_package_files | map('basename') | map('regex_replace', '^', '/var/cache/ehprof-packages/') | list }}"
    disable_gpg_check: true
  when: ansible_facts.pkg_mgr != 'apt'
