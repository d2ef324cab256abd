// SPDX-License-Identifier: GPL-2.0-or-later
/* The ELF files in some folders, known by what they hold and not by name. */
#include "symbols/debug_dir_index.h"

#include <dirent.h>
#include <sys/stat.h>

#include "elf/build_id.h"
#include "elf/compressed.h"
#include "util/text.h"

/* A distribution has thousands, which would take a minute to unpack. */
#define MAX_UNPACKED_BLINDLY 64

typedef VEC(char *) path_vec;

static bool is_packed_suffix(const char *text)
{
	return !strcmp(text, ".xz") || !strcmp(text, ".zst") ||
	       !strcmp(text, ".gz");
}

static bool is_packed_module(const char *path)
{
	const char *suffix = strstr(text_basename(path), ".ko.");

	return suffix && is_packed_suffix(suffix + strlen(".ko"));
}

/* Takes '-' for '_', as the kernel does in a module's name. */
bool debug_dir_index_is_called(const char *path, const char *name)
{
	const char *own = text_basename(path);

	if (!strcmp(name, "vmlinux"))
		return text_starts_with(own, name);

	for (; *name; name++, own++) {
		if (*own != *name && (*own != '-' || *name != '_'))
			return false;
	}
	return !*own || !strcmp(own, ".debug") || is_packed_suffix(own);
}

bool debug_dir_index_may_be(const struct debug_dir_index *index,
			    const struct indexed_file *file, const char *name)
{
	if (!file->is_packed_module || file->identity)
		return true;
	return text_ends_with(name, ".ko") &&
	       (index->nr_packed_modules <= MAX_UNPACKED_BLINDLY ||
		debug_dir_index_is_called(file->path, name));
}

static struct error *add_file(struct debug_dir_index *index, const char *path)
{
	const struct elf_file_info *info;
	struct indexed_file file = { 0 };
	AUTO_ELF_FILE struct elf_file *elf = NULL;

	if (is_packed_module(path)) {
		file.path = xstrdup(path);
		file.is_packed_module = file.has_build_id = true;
		vec_push(&index->files, file);
		index->nr_packed_modules++;
		return NULL;
	}
	TRY(compressed_from_path(path, &elf));
	info = elf_file_info(elf);
	file.has_build_id = *info->build_id;

	file.is_split = elf_section(elf, ".debug_info.dwo");
	file.is_package = elf_section(elf, ".debug_cu_index");
	/* A build tree is full of object files, which nothing ever runs. */
	if (info->type != ET_REL || file.has_build_id || file.is_split ||
	    elf_section(elf, ".debug_sup")) {
		file.path = xstrdup(path);
		if (file.has_build_id)
			file.identity = xstrdup(info->build_id);
		vec_push(&index->files, file);
	}
	return NULL;
}

/* Links to files count. Links to folders could go round, or lead anywhere. */
static struct error *add_folder(struct debug_dir_index *index,
				const char *folder, path_vec *pending)
{
	struct dirent **entries;
	int count = scandir(folder, &entries, NULL, alphasort);

	if (count < 0)
		return error_from_errno("cannot read the folder %s", folder);
	for (int i = 0; i < count; i++) {
		AUTO_FREE struct dirent *entry = entries[i];
		AUTO_FREE char *path =
			xasprintf("%s/%s", folder, entry->d_name);
		struct stat status;

		if (!strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, "..") || lstat(path, &status))
			continue;
		if (S_ISDIR(status.st_mode))
			vec_push(pending, TAKE(path));
		else
			error_free(add_file(index, path));
	}
	free(entries);
	return NULL;
}

struct error *debug_dir_index_add(struct debug_dir_index *index,
				  const char *path)
{
	AUTO_FREE char *top = realpath(path, NULL);
	AUTO_VEC path_vec pending = { 0 };
	struct stat status;
	struct error *err;

	if (!top || stat(top, &status))
		return error_from_errno("cannot open %s", path);
	if (!S_ISDIR(status.st_mode))
		return add_file(index, top);
	err = add_folder(index, top, &pending);
	while (pending.count) {
		AUTO_FREE char *folder = pending.items[--pending.count];

		error_free(add_folder(index, folder, &pending));
	}
	return err;
}

void debug_dir_index_free(struct debug_dir_index *index)
{
	vec_for_each(file, &index->files) {
		free(file->path);
		free(file->identity);
	}
	vec_free(&index->files);
}

void debug_dir_index_explain(struct debug_dir_index *index, const char *path)
{
	for (size_t i = 0; index && i < index->files.count; i++) {
		struct indexed_file *file = &index->files.items[i];

		if (!file->is_split && !strcmp(file->path, path))
			file->is_explained = true;
	}
}

const char *debug_dir_index_identity(struct indexed_file *file)
{
	char identity[BUILD_ID_SIZE] = "";
	AUTO_ELF_FILE struct elf_file *elf = NULL;

	if (file->identity)
		return file->identity;
	error_free(compressed_from_path(file->path, &elf));
	if (elf)
		build_id_compute(elf, identity);
	file->identity = xstrdup(identity);
	return file->identity;
}
