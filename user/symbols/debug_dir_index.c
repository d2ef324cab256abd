// SPDX-License-Identifier: GPL-2.0-or-later
/* The files in some folders. Each is looked into once, when it is first needed. */
#include "symbols/debug_dir_index.h"

#include <sys/stat.h>

#include "elf/compressed.h"
#include "symbols/build_tree.h"
#include "util/text.h"

/* A distribution has thousands, which would take a minute to unpack. */
#define MAX_UNPACKED_BLINDLY 64

static bool is_packed_suffix(const char *text)
{
	return !strcmp(text, ".xz") || !strcmp(text, ".zst") ||
	       !strcmp(text, ".gz");
}

static bool is_packed_module(const char *name)
{
	const char *suffix = strstr(name, ".ko.");

	return suffix && is_packed_suffix(suffix + strlen(".ko"));
}

/* What follows @name in the file's own, or NULL. A module has '_' for '-'. */
static const char *rest_after(const struct indexed_file *file, const char *name)
{
	const char *own = file->name;

	for (; *name; name++, own++) {
		if (*own != *name && (*own != '-' || *name != '_'))
			return NULL;
	}
	return own;
}

bool debug_dir_index_resembles(const struct indexed_file *file,
			       const char *name)
{
	return *name && rest_after(file, name);
}

bool debug_dir_index_is_called(const struct indexed_file *file,
			       const char *name)
{
	const char *rest = rest_after(file, name);

	return rest && (!*rest || !strcmp(rest, ".debug") ||
			is_packed_suffix(rest) || !strcmp(name, "vmlinux"));
}

bool debug_dir_index_may_be(const struct debug_dir_index *index,
			    const struct indexed_file *file, const char *name)
{
	if (!file->is_packed_module || file->is_read)
		return true;
	return text_ends_with(name, ".ko") &&
	       (index->nr_packed_modules <= MAX_UNPACKED_BLINDLY ||
		debug_dir_index_is_called(file, name));
}

static struct error *summarize(struct indexed_file *file)
{
	AUTO_ELF_FILE struct elf_file *elf = NULL;
	const struct elf_file_info *info;
	struct file_summary summary;

	file->is_read = true;
	TRY(compressed_from_path(file->path, &elf));
	info = elf_file_info(elf);
	summary = (struct file_summary){
		.hashed_size = build_id_hashed_size(elf),
		.has_build_id = *info->build_id,
		.has_code = elf_file_has_code(elf),
		.is_kernel = info->type != ET_REL &&
			     elf_section(elf, "__ksymtab"),
		.is_module = info->type == ET_REL &&
			     (*info->build_id || strstr(file->name, ".ko") ||
			      elf_section(elf, ".modinfo")),
		.is_split = elf_section(elf, ".debug_info.dwo"),
		.is_package = elf_section(elf, ".debug_cu_index"),
	};
	/* Nothing ever runs any other object file. */
	if (info->type == ET_REL && !summary.is_module && !summary.is_split &&
	    !elf_section(elf, ".debug_sup"))
		return NULL;
	summary.identities[IDENTITY_BUILD_ID] = xstrdup(info->build_id);
	file->summary = xmemdup(&summary, sizeof(summary));
	return NULL;
}

const struct file_summary *debug_dir_index_read(struct indexed_file *file)
{
	if (!file->is_read)
		error_free(summarize(file));
	return file->summary;
}

/* OpenWrt takes the build ids out of the kernel and modules that it installs. */
static bool may_have(const struct file_summary *summary, const char *identity,
		     enum identity_kind kind)
{
	if (kind == IDENTITY_KERNEL)
		return summary->is_kernel;
	if (kind == IDENTITY_HASH)
		return summary->hashed_size == identity_hashed_size(identity);
	return summary->has_build_id == (kind == IDENTITY_BUILD_ID);
}

bool debug_dir_index_has_identity(struct indexed_file *file,
				  const char *identity)
{
	AUTO_ELF_FILE struct elf_file *elf = NULL;
	char own[BUILD_ID_SIZE] = "";
	enum identity_kind kind;

	if (!debug_dir_index_read(file))
		return false;
	kind = identity_kind_of(identity);
	if (!may_have(file->summary, identity, kind))
		return false;
	if (!file->summary->identities[kind]) {
		error_free(compressed_from_path(file->path, &elf));
		if (elf)
			identity_of_file(elf, kind, own);
		file->summary->identities[kind] = xstrdup(own);
	}
	return !strcmp(file->summary->identities[kind], identity);
}

/* Takes @path. */
static struct indexed_file *add_file(struct debug_dir_index *index, char *path)
{
	struct indexed_file file = { .path = path,
				     .name = text_basename(path) };

	file.is_packed_module = is_packed_module(file.name);
	index->nr_packed_modules += file.is_packed_module;
	vec_push(&index->files, file);
	return &index->files.items[index->files.count - 1];
}

static int compare_paths(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

struct error *debug_dir_index_add(struct debug_dir_index *index,
				  const char *path)
{
	AUTO_FREE char *top = realpath(path, NULL);
	AUTO_VEC path_vec found = { 0 };
	struct indexed_file *file;
	struct stat status;

	if (!top || stat(top, &status))
		return error_from_errno("cannot open %s", path);
	if (!S_ISDIR(status.st_mode)) {
		file = add_file(index, TAKE(top));
		return file->is_packed_module ? NULL : summarize(file);
	}
	TRY(build_tree_list(top, &found));
	/* Of equal copies, every run then chooses the same one. */
	vec_sort(&found, compare_paths);
	vec_for_each(each, &found)
		add_file(index, *each);
	return NULL;
}

void debug_dir_index_free(struct debug_dir_index *index)
{
	vec_for_each(file, &index->files) {
		for (int i = 0; file->summary && i < NR_IDENTITY_KINDS; i++)
			free(file->summary->identities[i]);
		free(file->summary);
		free(file->path);
	}
	vec_free(&index->files);
}

void debug_dir_index_explain(struct debug_dir_index *index, const char *path)
{
	if (!index || !debug_dir_index_is_small(index))
		return;
	vec_for_each(file, &index->files)
		file->is_explained |= !strcmp(file->path, path);
}
