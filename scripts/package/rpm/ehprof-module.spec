# SPDX-License-Identifier: GPL-2.0-or-later
# Wraps a module that scripts/package/build has made for one kernel.

# Stripping would take the signature off, and a weak link must not be made.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none

Name: ehprof-module-%{kernel_release}
Version: %{ehprof_version}
Release: 1
Summary: Kernel module of the ehprof profiler, for Linux %{kernel_release}
License: GPL-2.0-or-later
Source0: ehprof.ko
Source1: load-module.sh
Source2: unload-module.sh
AutoReqProv: no
Provides: ehprof-module = %{version}
Conflicts: ehprof-dkms
Requires(post): kmod
Requires(postun): kmod

%description
ehprof's kernel module, built for one kernel. It needs no compiler or headers.

%install
install -D -m 644 %{SOURCE0} %{buildroot}/lib/modules/%{kernel_release}/extra/ehprof.ko

%post
depmod %{kernel_release} || true
%include %{SOURCE1}

%postun
depmod %{kernel_release} || true
[ "$1" -eq 0 ] || exit 0
%include %{SOURCE2}

%files
/lib/modules/%{kernel_release}/extra/ehprof.ko
