// SPDX-License-Identifier: GPL-2.0-or-later
/* What ehprof check says of machines that are laid out in a folder. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "check/host_checks.h"

#define RELEASE "5.14.0-9"
#define MODULES "/lib/modules/" RELEASE
#define MODULE "\177ELF vermagic=" RELEASE " SMP "
#define SIGNED MODULE "Our key ~Module signature appended~\n"

static char *root;
static struct host sys;

static int make_root(void **state)
{
	root = mkdtemp(xstrdup("/tmp/ehprof-check-XXXXXX"));
	sys = (struct host){ root, RELEASE, true };
	return !root;
}

static int remove_entry(const char *path, const struct stat *status, int kind,
			struct FTW *place)
{
	return remove(path);
}

static int remove_root(void **state)
{
	AUTO_FREE char *path = root;

	return nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text)
{
	AUTO_FREE char *path = xasprintf("%s%s", root, name);
	FILE *file;

	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	file = fopen(path, "we");
	assert_non_null(file);
	fputs(text, file);
	fclose(file);
}

static void put_module(const char *bytes)
{
	put(MODULES "/modules.dep", "kernel/a.ko: b.ko\nextra/ehprof.ko:\n");
	put(MODULES "/extra/ehprof.ko", bytes);
}

/* Without @words, there must be no such finding. */
static void expect_in(const struct findings *findings, const char *id,
		      enum severity severity, const char *words)
{
	AUTO_BUF struct buf all = { 0 };

	vec_for_each(found, &findings->list)
		if (!strcmp(found->id, id) && found->severity == severity)
			buf_printf(&all, "%s; %s\n", found->detail,
				   found->fix ? found->fix : "");
	if (words ? !strstr(buf_text(&all), words) : all.size > 0)
		fail_msg("%s says '%s'", id, buf_text(&all));
}

static void expect(const char *id, enum severity severity, const char *words)
{
	CLEANUP(findings_free) struct findings findings = { 0 };

	check_machine(&sys, &findings);
	expect_in(&findings, id, severity, words);
}

static void test_each_step_of_an_install_names_the_next(void **state)
{
	expect("module", SEVERITY_FAILED, "in a container");
	put(MODULES "/modules.dep", "kernel/not-ehprof.ko:\n");
	put("/usr/bin/dnf", "");
	expect("headers", SEVERITY_FAILED, "dnf install kernel-devel-" RELEASE);
	put("/usr/bin/apt-get", "");
	expect("headers", SEVERITY_FAILED, "install linux-headers-" RELEASE);
	put(MODULES "/build/Makefile", "");
	expect("headers", SEVERITY_FAILED, NULL);
	expect("module", SEVERITY_FAILED, "ehprof-dkms");
	put("/usr/src/ehprof-" EHPROF_VERSION "/dkms.conf", "");
	expect("module", SEVERITY_FAILED,
	       "dkms install ehprof/" EHPROF_VERSION);
	put("/var/lib/dkms/ehprof/" EHPROF_VERSION "/build/make.log", "");
	expect("module", SEVERITY_FAILED, "make.log says why");
	put_module(MODULE);
	expect("module", SEVERITY_FAILED, "; sudo modprobe ehprof");
	put("/proc/sys/kernel/modules_disabled", "1\n");
	expect("module", SEVERITY_FAILED, "modules-load.d");
	put("/sys/module/ehprof/version", "");
	put("/sys/class/misc/ehprof/dev", "10:123\n");
	expect("device", SEVERITY_FAILED, "mknod -m 600 /dev/ehprof c 10 123");
}

static void test_a_signature_matters_only_where_it_is_enforced(void **state)
{
	put_module(MODULE);
	put("/sys/kernel/security/lockdown", "[none] integrity\n");
	expect("signature", SEVERITY_FAILED, NULL);
	put("/sys/kernel/security/lockdown", "none [integrity]\n");
	expect("signature", SEVERITY_FAILED, "not signed");
	put_module(SIGNED);
	put("/proc/keys", "1 perm 0 0 asymmetri Their key: 12: X509.rsa []\n");
	expect("signature", SEVERITY_FAILED, "without UEFI");
	put("/sys/firmware/efi/systab", "");
	put("/var/lib/dkms/mok.pub", "");
	expect("signature", SEVERITY_FAILED, "--import /var/lib/dkms/mok.pub");
	put("/proc/keys", "1 perm 0 0 asymmetri Our key: 12: X509.rsa []\n");
	expect("signature", SEVERITY_FAILED, NULL);
	put_module("\3757zXZ");
	expect("signature", SEVERITY_WARNING, "if modprobe says");
}

static void test_a_module_for_another_kernel_is_seen(void **state)
{
	put_module("\177ELF vermagic=" RELEASE "1 SMP");
	expect("version", SEVERITY_FAILED, "built for Linux " RELEASE "1");
}

static void test_the_kernel_is_judged_by_release_and_options(void **state)
{
	put("/boot/config-" RELEASE,
	    "CONFIG_MODULES=y\n# CONFIG_KALLSYMS is not set\nCONFIG_HAVE_PERF_EVENTS=y\n");
	expect("kernel-options", SEVERITY_WARNING, "CONFIG_KALLSYMS=y");
	expect("kernel-options", SEVERITY_WARNING, "CONFIG_PERF_EVENTS=y");
	expect("kernel-options", SEVERITY_FAILED, NULL);
	sys.release = "3.10.0-1160";
	expect("kernel", SEVERITY_FAILED, NULL);
	sys.release = "3.4.113";
	expect("kernel", SEVERITY_FAILED, "3.10");
}

static void test_only_another_abi_is_a_failure(void **state)
{
	CLEANUP(findings_free) struct findings findings = { 0 };
	struct ehprof_info info = { EHPROF_ABI_VERSION, ~0u, "0.0.1" };

	check_module_info(&info, &findings);
	expect_in(&findings, "version", SEVERITY_WARNING, "0.0.1");
	assert_false(findings_failed(&findings));
	info.abi_version++;
	check_module_info(&info, &findings);
	expect_in(&findings, "version", SEVERITY_FAILED, "rmmod ehprof");
}

#define IN_FOLDER(test) \
	cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(test_each_step_of_an_install_names_the_next),
		IN_FOLDER(test_a_signature_matters_only_where_it_is_enforced),
		IN_FOLDER(test_a_module_for_another_kernel_is_seen),
		IN_FOLDER(test_the_kernel_is_judged_by_release_and_options),
		cmocka_unit_test(test_only_another_abi_is_a_failure),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
