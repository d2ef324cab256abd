# SPDX-License-Identifier: GPL-2.0-or-later
# Installs, configures and starts ehprof.
---
- name: Require a destination
  ansible.builtin.assert:
    that: ehprof_settings | intersect(['pyroscope', 'otlp', 'output-dir', 'listen']) | length > 0
    fail_msg: ehprof_settings needs one of pyroscope, otlp, output-dir and listen
    quiet: true

- name: Install the running kernel's headers
  ansible.builtin.package:
    name: "{{ 'linux-headers' if ansible_facts.pkg_mgr == 'apt' else 'kernel-devel' }}-{{ ansible_facts.kernel }}"
  when: ehprof_install_headers | bool

- name: Install from the host's repositories
  ansible.builtin.package:
    name: "{{ ehprof_packages }}"
  when: ehprof_package_files | length == 0

- name: Install from package files
  ansible.builtin.include_tasks: files.yml
  when: ehprof_package_files | length > 0

- name: Write the settings
  ansible.builtin.template:
    src: ehprof.conf.j2
    dest: /etc/ehprof/ehprof.conf
    owner: root
    group: root
    mode: "0600"
    validate: /usr/bin/ehprof serve --check-config --config %s
  notify: Restart ehprof

- name: Apply them now
  ansible.builtin.meta: flush_handlers

- name: Start the service, now and at boot
  ansible.builtin.systemd:
    name: ehprof
    enabled: true
    state: started
