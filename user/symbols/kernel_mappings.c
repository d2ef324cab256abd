// SPDX-License-Identifier: GPL-2.0-or-later
/* Where the running kernel and its modules lie, and their build ids. */
#include "symbols/kernel_mappings.h"

#include <ctype.h>
#include <dirent.h>
#include <elf.h>
#include <stdio.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

/* Only per-CPU variables come before _stext. */
#define MAX_KALLSYMS_LINES 8192
#define MAX_NOTES_SIZE 65536
#define MAX_BUILD_ID_SIZE 64
/*
 * Nothing cheap says where the code ends, so the symbol table has the last word.
 * Without one, this much after schedule() is taken for the kernel's own: only
 * entry and locking code follows it, and then megabytes of data.
 */
#define IMAGE_SPAN (128U << 20)
#define SPAN_AFTER_SCHEDULE (4U << 20)
#define SECTION_SPAN (32U << 20)
/* A module may be loaded again, elsewhere. */
#define MODULE_LIFETIME_NS NS_PER_SECOND

struct code_section {
	uint64_t start, span;
	char *file;
};

struct image {
	char *module; /* NULL for the kernel itself */
	uint64_t read_ns;
	char build_id[2 * MAX_BUILD_ID_SIZE + 1];
	VEC(struct code_section) sections;
};

struct kernel_mappings {
	struct image kernel;
	VEC(struct image) modules;
	uint64_t schedule_address;
	bool has_kallsyms;
};

/* What the kernel says of an address. The strings are empty if it says nothing. */
struct kernel_symbol {
	const char *name, *module;
	uint64_t offset;
};

struct kernel_mappings *kernel_mappings_new(uint64_t schedule_address)
{
	struct kernel_mappings *images = xcalloc(1, sizeof(*images));

	images->schedule_address = schedule_address;
	images->has_kallsyms = !access("/proc/kallsyms", F_OK);
	return images;
}

static void forget_sections(struct image *image)
{
	vec_for_each(section, &image->sections)
		free(section->file);
	vec_free(&image->sections);
}

void kernel_mappings_free(struct kernel_mappings *images)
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

static struct image *kernel_image(struct kernel_mappings *images)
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
			 (struct code_section){ start, IMAGE_SPAN,
						xstrdup(KERNEL_STEXT_FILE) });
	else if (images->schedule_address)
		vec_push(&image->sections,
			 (struct code_section){
				 kernel_schedule_base(images->schedule_address),
				 KERNEL_OFFSET_LIMIT / 2 +
					 (images->has_kallsyms ?
						  IMAGE_SPAN / 2 :
						  SPAN_AFTER_SCHEDULE),
				 xstrdup(KERNEL_SCHEDULE_FILE) });
	return image;
}

static void read_section(struct image *image, const char *folder,
			 const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
	AUTO_BUF struct buf text = { 0 };
	struct code_section section = { .span = SECTION_SPAN };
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

static struct image *module_image(struct kernel_mappings *images,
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

/* Cuts @text down to the name. */
static struct kernel_symbol parse_symbol(char *text)
{
	struct kernel_symbol symbol = { .name = text, .module = "" };
	char *rest = strchr(text, '+'), *module;

	/* The kernel prints an address that it has no name for. */
	if (text_starts_with(text, "0x"))
		*text = '\0';
	if (!*text || !rest)
		return symbol;
	*rest = '\0';
	symbol.offset = strtoull(rest + 1, &rest, 16);
	module = strchr(rest, '[');
	if (module) {
		module[1 + strcspn(module + 1, "] ")] = '\0';
		symbol.module = module + 1;
	}
	return symbol;
}

/* The kernel names BPF code as it does its own, with no module. */
static bool is_bpf(const char *name)
{
	const size_t tag_length = 16;

	if (text_starts_with(name, "bpf_prog_"))
		return strspn(name + strlen("bpf_prog_"), "0123456789abcdef") >=
		       tag_length;
	if (text_starts_with(name, "bpf_trampoline_"))
		return isdigit((unsigned char)name[strlen("bpf_trampoline_")]);
	return !strcmp(name, "bpf_dispatcher_xdp");
}

/* NULL for generated code, whose distance from the kernel is a secret too. */
static const struct image *image_of(struct kernel_mappings *images,
				    const struct kernel_symbol *symbol)
{
	if (*symbol->module)
		return module_image(images, symbol->module);
	if (*symbol->name ? is_bpf(symbol->name) : images->has_kallsyms)
		return NULL;
	return kernel_image(images);
}

static const struct code_section *section_at(const struct image *image,
					     uint64_t address)
{
	const struct code_section *home = NULL;

	vec_for_each(section, &image->sections) {
		if (address - section->start < section->span &&
		    (!home || section->start > home->start))
			home = section;
	}
	return home;
}

/* Returns the mapping, and turns @address into an offset within it. */
static struct profile_mapping place(struct profile *profile,
				    const struct image *image,
				    const struct kernel_symbol *symbol,
				    uint64_t *address)
{
	const struct code_section *home = image ? section_at(image, *address) :
						  NULL;
	struct profile_mapping mapping = { .limit = KERNEL_OFFSET_LIMIT };
	AUTO_FREE char *file = NULL;

	*address = home ? *address - home->start :
			  symbol->offset % KERNEL_OFFSET_LIMIT;
	if (home) {
		mapping.limit = home->span;
		mapping.file = profile_intern(profile, home->file);
	} else if (image && image->module && *image->build_id) {
		file = xasprintf(KERNEL_MODULE_FILE "%s@%s", image->module,
				 symbol->name);
		mapping.file = profile_intern(profile, file);
	} else {
		mapping.file = profile_intern(profile, KERNEL_OTHER_FILE);
		return mapping;
	}
	mapping.build_id = profile_intern(profile, image->build_id);
	return mapping;
}

uint32_t kernel_mappings_location(struct kernel_mappings *images,
				  struct profile *profile, uint64_t address,
				  char *symbol, bool with_name)
{
	struct kernel_symbol said = parse_symbol(symbol);
	struct source_frame frame = { said.name, said.name };
	struct profile_mapping mapping =
		place(profile, image_of(images, &said), &said, &address);

	return profile_add_location(profile, FRAME_KERNEL,
				    profile_add_mapping(profile, &mapping),
				    address, &frame, *said.name && with_name);
}
