# SPDX-License-Identifier: GPL-2.0-or-later
# What a play can set.
---
# The keys of /etc/ehprof/ehprof.conf. A list repeats its key.
ehprof_settings: {}

# Debs or rpms on the controller. Without any, ehprof_packages come from the
# host's own repositories.
ehprof_package_files: []
ehprof_packages: [ehprof, ehprof-dkms]

# DKMS needs the running kernel's headers, and a prebuilt module needs none.
ehprof_install_headers: "{{ (ehprof_package_files or ehprof_packages) | select('search', 'ehprof-dkms') | list | length > 0 }}"
