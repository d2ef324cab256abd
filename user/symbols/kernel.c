// SPDX-License-Identifier: GPL-2.0-or-later
/* Where the running kernel and its modules lie, and their build ids. */
#include "symbols/kernel.h"

#include <dirent.h>
#include <elf.h>
#include <stdio.h>

#include "util/clock.h"
#include "util/file.h"

/* Only per-CPU variables come before _stext. */
#define MAX_KALLSYMS_LINES 8192
#define MAX_NOTES_SIZE 65536
#define MAX_BUILD_ID_SIZE 64
/* Nothing cheap says where the code ends. The symbol table has the last word. */
#define IMAGE_SPAN (128U << 20)
#define SECTION_SPAN (32U << 20)
/* A module may be loaded again, elsewhere. */
#define MODULE_LIFETIME_NS NS_PER_SECOND

struct code_section {
	uint64_t start;
	char *file;
};

struct image {
	char *module; /* NULL for the kernel itself */
	uint64_t read_ns;
	char build_id[2 * MAX_BUILD_ID_SIZE + 1];
	VEC(struct code_section) sections;
};

struct kernel_images {
	struct image kernel;
	VEC(struct image) modules;
};

struct kernel_images *kernel_images_new(uint64_t schedule_address)
{
	return xcalloc(1, sizeof(struct kernel_images));
}

static void forget_sections(struct image *image)
{
	vec_for_each(section, &image->sections)
		free(section->file);
	vec_free(&image->sections);
}

void kernel_images_free(struct kernel_images *images)
{
	if (!images)
		return;
	forget_sections(&images->kernel);
	vec_for_each(image, &images->modules) {
		forget_sections(image);
		free(image->module);
	}
	vec_free(&images->modules);
	free(images);
}

static void read_build_id(const char *path, char *id)
{
	AUTO_BUF struct buf notes = { 0 };
	Elf32_Nhdr note;

	*id = '\0';
	error_free(file_read(path, MAX_NOTES_SIZE, &notes));
	for (uint64_t at = 0; at + sizeof(note) <= notes.size;) {
		uint64_t name = at + sizeof(note), bytes;

		memcpy(&note, notes.data + at, sizeof(note));
		bytes = name + ((note.n_namesz + 3ULL) & ~3ULL);
		at = bytes + ((note.n_descsz + 3ULL) & ~3ULL);
		if (at > notes.size || note.n_type != NT_GNU_BUILD_ID ||
		    note.n_namesz != 4 || note.n_descsz > MAX_BUILD_ID_SIZE ||
		    memcmp(notes.data + name, "GNU", 4) != 0)
			continue;
		for (size_t i = 0; i < note.n_descsz; i++)
			snprintf(id + 2 * i, 3, "%02x",
				 (unsigned char)notes.data[bytes + i]);
		return;
	}
}

/* 0 if kptr_restrict hides it. */
static uint64_t read_text_start(void)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	uint64_t start = 0;
	char line[256];

	if (!symbols)
		return 0;
	for (int i = 0; i < MAX_KALLSYMS_LINES; i++) {
		if (!fgets(line, sizeof(line), symbols))
			break;
		if (strstr(line, " _stext\n")) {
			start = strtoull(line, NULL, 16);
			break;
		}
	}
	fclose(symbols);
	return start;
}

static struct image *kernel_image(struct kernel_images *images)
{
	struct image *image = &images->kernel;
	uint64_t start;

	if (image->read_ns)
		return image;
	image->read_ns = clock_monotonic_ns();
	read_build_id("/sys/kernel/notes", image->build_id);
	start = read_text_start();
	if (start)
		vec_push(&image->sections,
			 (struct code_section){ start,
						xstrdup(KERNEL_IMAGE_FILE) });
	return image;
}

static void read_section(struct image *image, const char *folder,
			 const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
	AUTO_BUF struct buf text = { 0 };
	struct code_section section;
	bool is_main = !strcmp(name, ".text");

	error_free(file_read(path, 64, &text));
	section.start = strtoull(buf_text(&text), NULL, 16);
	if (!section.start)
		return;
	section.file = xasprintf(KERNEL_MODULE_FILE "%s%s%s", image->module,
				 is_main ? "" : ":", is_main ? "" : name);
	vec_push(&image->sections, section);
}

static void read_module(struct image *image)
{
	AUTO_FREE char *folder =
		xasprintf("/sys/module/%s/sections", image->module);
	AUTO_FREE char *notes = xasprintf(
		"/sys/module/%s/notes/.note.gnu.build-id", image->module);
	DIR *sections = opendir(folder);
	struct dirent *entry;

	forget_sections(image);
	read_build_id(notes, image->build_id);
	if (!sections)
		return;
	while ((entry = readdir(sections))) {
		if (strstr(entry->d_name, ".text") &&
		    strncmp(entry->d_name, ".rel", 4) != 0)
			read_section(image, folder, entry->d_name);
	}
	closedir(sections);
}

static struct image *module_image(struct kernel_images *images,
				  const char *module)
{
	uint64_t now_ns = clock_monotonic_ns();
	struct image *image = NULL;

	vec_for_each(known, &images->modules) {
		if (!strcmp(known->module, module))
			image = known;
	}
	if (!image) {
		vec_push(&images->modules,
			 (struct image){ .module = xstrdup(module) });
		image = &images->modules.items[images->modules.count - 1];
	} else if (now_ns - image->read_ns < MODULE_LIFETIME_NS) {
		return image;
	}
	image->read_ns = now_ns;
	read_module(image);
	return image;
}

uint32_t kernel_images_mapping(struct kernel_images *images,
			       struct profile *profile, uint64_t address,
			       const char *module)
{
	struct image *image = module && *module ? module_image(images, module) :
						  kernel_image(images);
	uint64_t span = image->module ? SECTION_SPAN : IMAGE_SPAN;
	struct profile_mapping mapping = { .limit = UINT64_MAX };
	const struct code_section *home = NULL;

	vec_for_each(section, &image->sections) {
		if (address >= section->start &&
		    address - section->start < span &&
		    (!home || section->start > home->start))
			home = section;
	}
	mapping.file =
		profile_intern(profile, home ? home->file : KERNEL_OTHER_FILE);
	if (home) {
		mapping.start = home->start;
		mapping.limit =
			home->start + MIN(span, UINT64_MAX - home->start);
		mapping.build_id = profile_intern(profile, image->build_id);
	}
	return profile_add_mapping(profile, &mapping);
}

uint32_t kernel_images_location(struct kernel_images *images,
				struct profile *profile, uint64_t address,
				char *symbol, bool with_name)
{
	struct source_frame frame = { symbol, symbol };
	char *module = strchr(symbol, '[');

	if (module)
		module[1 + strcspn(module + 1, "] ")] = '\0';
	symbol[strcspn(symbol, "+")] = '\0';
	return profile_add_location(
		profile, FRAME_KERNEL,
		kernel_images_mapping(images, profile, address,
				      module ? module + 1 : NULL),
		address, &frame, *symbol && with_name);
}
