// SPDX-License-Identifier: GPL-2.0-or-later
/* Containers and units, from control groups and the runtimes' files. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <ftw.h>

#include <cmocka.h>

#include "service/labels/cgroup.h"
#include "service/labels/container_name.h"
#include "util/memory.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static const struct example {
	const char *text, *path, *unit, *id, *name;
} examples[] = {
	{ "", "", "", "", "" },
	{ "nonsense\n0::/\n", "", "", "", "" },
	{ "0::/init.scope\n", "", "", "", "" },
	{ "0::/system.slice/db.service/workers\n",
	  "/system.slice/db.service/workers", "db.service", "", "" },
	{ "3:cpu,cpuacct:/\n2:memory:/system.slice\n1:name=systemd:/system.slice/db.service\n0::/\n",
	  "/system.slice/db.service", "db.service", "", "" },
	{ "0::/system.slice/system-sshd.slice/sshd@7-[::1]:22.service\n",
	  "/system.slice/system-sshd.slice", "sshd@.service", "", "" },
	{ "0::/system.slice/run-u12.service\n", "/system.slice", "", "", "" },
	{ "0::/user.slice/user-1.slice/session-9.scope\n",
	  "/user.slice/user-1.slice", "", "", "" },
	{ "0::/user.slice/user-1.slice/user@1.service/app.slice/sync.service\n",
	  "/user.slice/user-1.slice", "sync.service", "", "" },
	{ "4:memory:/docker/" ID
	  "\n1:name=systemd:/system.slice/docker.service\n",
	  "/docker/" ID, "", ID, "" },
	{ "0::/system.slice/docker-" ID ".scope/system.slice/in.service\n",
	  "/system.slice/docker-" ID ".scope", "", ID, "" },
	{ "0::/kubepods.slice/kubepods-pod1.slice/cri-containerd-" ID
	  ".scope\n",
	  "/kubepods.slice/kubepods-pod1.slice/cri-containerd-" ID ".scope", "",
	  ID, "" },
	{ "0::/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" ID
	  "\n",
	  "/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" ID,
	  "", ID, "" },
	{ "5:cpu:/kubepods-pod1.slice:crio:" ID
	  "\n1:name=systemd:/system.slice/crio.service\n",
	  "/kubepods-pod1.slice:crio:" ID, "", ID, "" },
	{ "0::/machine.slice/libpod-conmon-" ID ".scope\n", "/machine.slice",
	  "", "", "" },
	{ "0::/lxc.payload.mail/init.scope\n", "/lxc.payload.mail", "", "",
	  "mail" },
	{ "2:cpu:/lxc/mail\n", "/lxc/mail", "", "", "mail" },
	{ "0::/machine.slice/machine-a\\x2db.scope/payload\n",
	  "/machine.slice/machine-a\\x2db.scope", "", "", "a-b" },
};

static void test_each_layout_gives_its_container_or_unit(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
		struct cgroup found;

		cgroup_parse(examples[i].text, &found);
		assert_string_equal(found.path, examples[i].path);
		assert_string_equal(found.unit, examples[i].unit);
		assert_string_equal(found.container_id, examples[i].id);
		assert_string_equal(found.container_name, examples[i].name);
	}
}

static void write_file(const char *root, const char *name, const char *text)
{
	AUTO_FREE char *path = xasprintf("%s/%s", root, name);
	FILE *file;

	for (char *slash = path + strlen(root);
	     (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	file = fopen(path, "we");
	assert_non_null(file);
	fputs(text, file);
	fclose(file);
}

static void assert_named(const char *root, const char *expected)
{
	AUTO_FREE char *name = container_name_look_up(root, ID);

	assert_string_equal(name ?: "", expected);
}

static int remove_one(const char *path, const struct stat *status, int kind,
		      struct FTW *place)
{
	return remove(path);
}

static void test_each_runtimes_files_give_a_name(void **state)
{
	char root[] = "/tmp/ehprof-test-XXXXXX";

	assert_non_null(mkdtemp(root));
	assert_named(root, "");
	write_file(
		root,
		"var/lib/containers/storage/overlay-containers/containers.json",
		"[{\"id\":\"1\",\"names\":[\"no\"]},{\"id\":\"" ID
		"\",\"names\":[\"pod\"]}]");
	assert_named(root, "pod");
	write_file(
		root, "var/lib/docker/containers/" ID "/config.v2.json",
		"{\"LogPath\":\"/x\",\"Name\":\"/web\",\"M\":{\"Name\":\"v\"}}");
	assert_named(root, "web");
	/* Spaces, escapes and a nested key of the same name do not mislead. */
	write_file(root, "var/lib/docker/containers/" ID "/config.v2.json",
		   "{\"M\":{\"Name\":\"/v\"}, \"Name\": \"/a\\u002db\"}");
	assert_named(root, "a-b");
	write_file(root, "var/lib/docker/containers/" ID "/config.v2.json",
		   "[{");
	assert_named(root, "pod");
	write_file(root, "var/log/containers/cart-5d9_shop_api-" ID ".log", "");
	assert_named(root, "shop/api");
	assert_int_equal(nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_layout_gives_its_container_or_unit),
		cmocka_unit_test(test_each_runtimes_files_give_a_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
