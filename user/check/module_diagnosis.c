// SPDX-License-Identifier: GPL-2.0-or-later
/* Works out why the module is not loaded, without trying to load it. */
#include "check/host_checks.h"

#include "util/text.h"

#define SIGNATURE_MARK "~Module signature appended~"
#define DKMS_INSTALL "sudo dkms install ehprof/" EHPROF_VERSION
#define DKMS_CERTIFICATE "/var/lib/dkms/mok.pub"
#define UBUNTU_CERTIFICATE "/var/lib/shim-signed/mok/MOK.der"

/* The module's path, to be freed, or NULL. */
static char *find_module_file(const struct host *sys)
{
	AUTO_BUF struct buf index = { 0 };
	char *rest = NULL;

	if (!host_files_read(sys, &index, "/lib/modules/%s/modules.dep",
			     sys->release) ||
	    !index.size)
		return NULL;
	for (char *line = strtok_r(index.data, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		line[strcspn(line, ":")] = '\0';
		if (text_starts_with(text_basename(line), "ehprof.ko"))
			return xasprintf("/lib/modules/%s/%s", sys->release,
					 line);
	}
	return NULL;
}

static void check_headers(const struct host *sys, struct findings *out)
{
	AUTO_FREE char *command = host_files_headers_command(sys);

	if (host_files_has(sys, "/lib/modules/%s/build/Makefile",
			   sys->release)) {
		findings_add(out, SEVERITY_OK, "headers", "installed");
		return;
	}
	findings_add(
		out, SEVERITY_FAILED, "headers",
		"none for this kernel, so the module cannot be built here");
	findings_fix(out, "%s, or use a prebuilt ehprof-module package",
		     command);
}

static void explain_no_file(const struct host *sys, struct findings *out)
{
	const char *log = "/var/lib/dkms/ehprof/" EHPROF_VERSION
			  "/build/make.log";

	if (!host_files_has(sys, "/lib/modules/%s", sys->release)) {
		findings_add(out, SEVERITY_FAILED, "module",
			     "not loaded, and there is no /lib/modules/%s",
			     sys->release);
		findings_fix(
			out,
			"in a container, load it on the host; after a kernel upgrade, reboot; else run 'insmod ehprof.ko'");
		return;
	}
	check_headers(sys, out);
	findings_add(out, SEVERITY_FAILED, "module",
		     "not built for this kernel");
	if (!host_files_has(sys,
			    "/usr/src/ehprof-" EHPROF_VERSION "/dkms.conf"))
		findings_fix(
			out,
			"install the ehprof-dkms package, or run 'sudo make install' in ehprof's source");
	else if (host_files_has(sys, "%s", log))
		findings_fix(out, "%s says why the build failed; then: %s", log,
			     DKMS_INSTALL);
	else
		findings_fix(out, DKMS_INSTALL);
}

/* Why the kernel takes only signed modules, or NULL. */
static const char *signature_rule(const struct host *sys)
{
	const char *lockdown = "/sys/kernel/security/lockdown";

	if (host_files_says(sys, lockdown, "[integrity]") ||
	    host_files_says(sys, lockdown, "[confidentiality]"))
		return "is locked down, as under Secure Boot";
	if (host_files_says(sys, "/sys/module/module/parameters/sig_enforce",
			    "Y") ||
	    host_files_says(sys, "/sys/kernel/security/securelevel", "1"))
		return "enforces signatures";
	return NULL;
}

/*
 * A signature holds its signer's name, and /proc/keys lists each trusted key as
 * "... asymmetri NAME: ID: ...".
 */
static bool signer_is_trusted(const struct host *sys, const struct buf *file)
{
	size_t tail = MIN(file->size, 4096);
	AUTO_BUF struct buf keys = { 0 };
	const char *at;

	host_files_read(sys, &keys, "/proc/keys");
	for (at = buf_text(&keys); (at = strstr(at, " asymmetri "));) {
		size_t length;

		at += strlen(" asymmetri ");
		length = strcspn(at, ":\n");
		if (length &&
		    memmem(file->data + file->size - tail, tail, at, length))
			return true;
	}
	return false;
}

static void fix_signature(const struct host *sys, bool is_signed,
			  struct findings *out)
{
	const char *certificate = host_files_has(sys, UBUNTU_CERTIFICATE) ?
					  UBUNTU_CERTIFICATE :
					  DKMS_CERTIFICATE;

	if (!is_signed)
		findings_fix(
			out,
			"build it with DKMS 3, which signs it, or sign it with the kernel's scripts/sign-file");
	else if (!host_files_has(sys, "/sys/firmware/efi"))
		findings_fix(
			out,
			"without UEFI no key can be added: sign it with a key that is built into the kernel");
	else
		findings_fix(
			out,
			"sudo mokutil --import %s, then reboot and choose 'Enroll MOK'",
			host_files_has(sys, "%s", certificate) ?
				certificate :
				"CERTIFICATE.der");
}

/* @file is empty if its compression is unknown. Returns false on a finding. */
static bool check_signature(const struct host *sys, const struct buf *file,
			    struct findings *out)
{
	const char *rule = signature_rule(sys);
	bool is_signed = !file->size ||
			 memmem(file->data, file->size, SIGNATURE_MARK,
				strlen(SIGNATURE_MARK));

	if (!rule || (is_signed && file->size && signer_is_trusted(sys, file)))
		return true;
	if (is_signed && (!file->size || !sys->privileged)) {
		findings_add(
			out, SEVERITY_WARNING, "signature",
			"the kernel %s: if modprobe says that the key was rejected, it is not trusted yet",
			rule);
		fix_signature(sys, true, out);
		return true;
	}
	findings_add(out, SEVERITY_FAILED, "signature", "the kernel %s, and %s",
		     rule,
		     is_signed ? "does not trust the module's key" :
				 "the module is not signed");
	fix_signature(sys, is_signed, out);
	return false;
}

static bool check_kernel_match(const struct host *sys, const char *path,
			       const struct buf *file, struct findings *out)
{
	const char *built_for =
		memmem(buf_text(file), file->size, "vermagic=", 9);
	size_t length;

	if (!built_for)
		return true;
	built_for += 9;
	length = strcspn(built_for, " ");
	if (length == strlen(sys->release) &&
	    !memcmp(built_for, sys->release, length))
		return true;
	findings_add(out, SEVERITY_FAILED, "version",
		     "%s was built for Linux %.*s", path, (int)MIN(length, 64),
		     built_for);
	findings_fix(out, "build it for this kernel: " DKMS_INSTALL " --force");
	return false;
}

void check_absent_module(const struct host *sys, struct findings *out)
{
	AUTO_FREE char *path = find_module_file(sys);
	AUTO_BUF struct buf file = { 0 };
	bool loadable;

	if (host_files_says(sys, "/proc/sys/kernel/modules_disabled", "1")) {
		findings_add(out, SEVERITY_FAILED, "module",
			     "kernel.modules_disabled forbids loading it");
		findings_fix(
			out,
			"name ehprof in /etc/modules-load.d, which is read before that is set, and reboot");
		return;
	}
	if (!path || !host_files_read(sys, &file, "%s", path)) {
		explain_no_file(sys, out);
		return;
	}
	if (!text_starts_with(buf_text(&file), "\177ELF"))
		buf_free(&file);
	loadable = check_kernel_match(sys, path, &file, out) &&
		   check_signature(sys, &file, out);
	findings_add(out, SEVERITY_FAILED, "module", "%s is not loaded", path);
	findings_fix(out, "%ssudo modprobe ehprof",
		     loadable ? "" : "after that, ");
}
