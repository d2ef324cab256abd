# SPDX-License-Identifier: GPL-2.0-or-later
# ehprof and ehprof-dkms. scripts/package/build defines ehprof_version, and
# passes on "--without FEATURE" for a library that the distribution lacks.

%bcond_without debuginfod
%bcond_without demangle
%bcond_without httpd
%bcond_with self_contained

%global unit_folder /usr/lib/systemd/system
%global dkms_tree /usr/src/ehprof-%{version}
%global features SELF_CONTAINED=%{with self_contained} WITH_DEBUGINFOD=%{with debuginfod} WITH_DEMANGLE=%{with demangle} WITH_HTTPD=%{with httpd}
%global flags CFLAGS="%{optflags}" CPPFLAGS=-Ishim LDFLAGS="%{?build_ldflags}"
# Programs preload the heap library by its path, and none links to it.
%global __provides_exclude_from ^/usr/lib/ehprof/

Name: ehprof
Version: %{ehprof_version}
Release: 1%{?dist}
Summary: Continuous profiler that needs neither eBPF nor frame pointers
License: GPL-2.0-or-later
Source0: ehprof-%{version}.tar.gz
Source1: load-module.sh
Source2: unload-module.sh
ExclusiveArch: x86_64 aarch64 %{arm} %{ix86} riscv64

BuildRequires: gcc make elfutils-devel elfutils-libelf-devel
BuildRequires: libcurl-devel ncurses-devel protobuf-c-compiler protobuf-c-devel
BuildRequires: jansson-devel xz-devel zlib-devel
Requires: kmod
%if %{without self_contained}
# Loaded on demand. RHEL 7's rpm has no weak dependencies, and its tools no zstd.
%if 0%{?rhel} != 7
Recommends: libzstd
%endif
%endif
%if %{with debuginfod}
BuildRequires: elfutils-debuginfod-client-devel
%endif
%if %{with demangle}
BuildRequires: binutils-devel
%endif
%if %{with httpd}
BuildRequires: libmicrohttpd-devel
%endif

%description
ehprof samples every process on a machine and unwinds whole stacks by their
.eh_frame tables. It writes pprof files and flame graphs, or sends profiles to
Pyroscope or an OpenTelemetry Collector.

This package has the ehprof command and its service. Sampling also needs the
kernel module, from ehprof-dkms or a prebuilt ehprof-module package.

%package dkms
Summary: Kernel module of the ehprof profiler, built by DKMS
BuildArch: noarch
Requires: dkms gcc make kmod elfutils-libelf-devel
Requires(post): dkms kmod
Requires(preun): dkms

%description dkms
The source of ehprof's kernel module. DKMS builds it anew for each kernel whose
kernel-devel package is installed.

%prep
%setup -q
# binutils-devel has this header outside a libiberty folder.
mkdir -p shim/libiberty
if [ -e %{_includedir}/demangle.h ]; then
	ln -s %{_includedir}/demangle.h shim/libiberty/
fi

%build
make %{?_smp_mflags} user manual V=1 %{features} %{flags}

%install
make install DESTDIR=%{buildroot} PREFIX=/usr %{features} %{flags}
install -d -m 700 %{buildroot}/var/lib/ehprof
%if %{with self_contained}
make install-notices DESTDIR=notices PREFIX= %{features} %{flags}
%endif

%preun
if [ "$1" -eq 0 ]; then
	systemctl disable ehprof.service >/dev/null 2>&1 || true
	systemctl stop ehprof.service >/dev/null 2>&1 || true
fi

%post
systemctl daemon-reload >/dev/null 2>&1 || true

%postun
systemctl daemon-reload >/dev/null 2>&1 || true
if [ "$1" -ge 1 ]; then
	systemctl try-restart ehprof.service >/dev/null 2>&1 || true
fi

# This runs before the new version is built, in %%posttrans.
%preun dkms
dkms remove -m ehprof -v %{version} --all || true

%postun dkms
[ "$1" -eq 0 ] || exit 0
%include %{SOURCE2}

%posttrans dkms
dkms add -m ehprof -v %{version} >/dev/null 2>&1 || true
for headers in /lib/modules/*/build/Makefile; do
	[ -e "$headers" ] || continue
	dkms install -m ehprof -v %{version} -k "$(echo "$headers" | cut -d/ -f4)" || true
done
%include %{SOURCE1}

%files
%license LICENSE
%if %{with self_contained}
%license notices/share/doc/ehprof/libraries
%endif
%doc README.md CHANGELOG.md docs/*.md
/usr/bin/ehprof
/usr/lib/ehprof
%{unit_folder}/ehprof.service
/usr/lib/modules-load.d/ehprof.conf
/usr/share/man/man1/ehprof*.1*
/usr/share/bash-completion/completions/ehprof
/usr/share/fish/vendor_completions.d/ehprof.fish
/usr/share/zsh/site-functions/_ehprof
%dir /etc/ehprof
%config(noreplace) /etc/ehprof/ehprof.conf
%dir %attr(700,root,root) /var/lib/ehprof

%files dkms
%license LICENSE
%{dkms_tree}
