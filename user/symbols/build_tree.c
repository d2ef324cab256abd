// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Lists the files below a folder that could describe a profiled program. Most of
 * what Buildroot, Yocto and OpenWrt leave is source, or is for the build host.
 */
#include "symbols/build_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

/* A folder is passed over only if @sign, a path from there, shows whose it is. */
static const struct {
	const char *name, *sign;
} useless_folders[] = {
	{ ".git", "HEAD" },
	/* Buildroot merges its per-package folders into host and target. */
	{ "host-*", ".stamp_host_installed" },
	{ "per-package", "../build/build-time.log" },
	/* Buildroot and OpenWrt */
	{ "dl", "../Config.in" },
	/* OpenWrt */
	{ "host", "../../feeds.conf.default" },
	{ "hostpkg", "../../feeds.conf.default" },
	{ "feeds", "../feeds.conf.default" },
	/* Yocto gives each recipe stripped copies of all that it depends on. */
	{ "recipe-sysroot", "../temp" },
	{ "recipe-sysroot-native", "../temp" },
	{ "*-native", "../../../stamps" },
	{ "stamps", "../work" },
	{ "sstate-cache", "../conf/local.conf" },
	{ "downloads", "../conf/local.conf" },
};

/* Each stands between spaces. */
static const char useless_suffixes[] =
	" .c .h .o .cmd .d .S .s .cc .cpp .hpp .rs .go .a .lo .la .Po .Plo"
	" .py .pyc .pl .pm .sh .mk .in .am .m4 .cmake .make .patch .dts .dtsi"
	" .yaml .json .xml .html .txt .rst .md .po .ipk .apk .rpm .deb .tgz ";

static bool is_useless_file(const char *name)
{
	const char *suffix = strrchr(name, '.');
	char word[8] = " ";
	size_t length = suffix ? strlen(suffix) : 0;

	if (length < 2 || length > sizeof(word) - 2)
		return false;
	memcpy(word + 1, suffix, length + 1);
	word[length + 1] = ' ';
	return memmem(useless_suffixes, sizeof(useless_suffixes), word,
		      length + 2) ||
	       strstr(name, ".tar.");
}

static bool is_useless_folder(int parent, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(useless_folders); i++) {
		AUTO_FREE char *sign = NULL;

		if (fnmatch(useless_folders[i].name, name, 0))
			continue;
		sign = xasprintf("%s/%s", name, useless_folders[i].sign);
		if (!faccessat(parent, sign, F_OK, 0))
			return true;
	}
	return false;
}

static unsigned int type_of(DIR *folder, const struct dirent *entry)
{
	struct stat status;

	if (entry->d_type == DT_UNKNOWN &&
	    !fstatat(dirfd(folder), entry->d_name, &status,
		     AT_SYMLINK_NOFOLLOW))
		return IFTODT(status.st_mode);
	return entry->d_type;
}

/* Links to files count. Links to folders could go round, or lead anywhere. */
static bool list_folder(const char *path, path_vec *files, path_vec *folders)
{
	DIR *folder = opendir(path);
	const struct dirent *entry;

	if (!folder)
		return false;
	while ((entry = readdir(folder))) {
		unsigned int type = type_of(folder, entry);
		const char *name = entry->d_name;

		if (type == DT_DIR && strcmp(name, ".") != 0 &&
		    strcmp(name, "..") != 0 &&
		    !is_useless_folder(dirfd(folder), name))
			vec_push(folders, xasprintf("%s/%s", path, name));
		else if ((type == DT_REG || type == DT_LNK) &&
			 !is_useless_file(name))
			vec_push(files, xasprintf("%s/%s", path, name));
	}
	closedir(folder);
	return true;
}

struct error *build_tree_list(const char *top, path_vec *files)
{
	AUTO_VEC path_vec folders = { 0 };

	if (!list_folder(top, files, &folders))
		return error_from_errno("cannot read the folder %s", top);
	while (folders.count) {
		AUTO_FREE char *folder = folders.items[--folders.count];

		list_folder(folder, files, &folders);
	}
	return NULL;
}
