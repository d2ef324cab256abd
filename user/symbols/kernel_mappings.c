// SPDX-License-Identifier: GPL-2.0-or-later
/* Where the running kernel and its modules lie, and their build ids. */
#include "symbols/kernel_mappings.h"

#include <ctype.h>
#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

#include "elf/byte_order.h"
#include "symbols/identity.h"
#include "symbols/module_files.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

/* Only per-CPU variables come before _stext. */
#define MAX_KALLSYMS_LINES 8192
#define MAX_NOTES_SIZE 65536
/*
 * Nothing cheap says where the code ends, so the symbol table has the last word.
 * Without one, this much after schedule() is taken for the kernel's own: only
 * entry and locking code follows it, and then megabytes of data.
 */
#define KERNEL_SPAN (128U << 20)
#define SPAN_AFTER_SCHEDULE (4U << 20)
#define SECTION_SPAN (32U << 20)
/* A module may be loaded again, elsewhere. */
#define MODULE_LIFETIME_NS NS_PER_SECOND

struct code_section {
	uint64_t start, span;
	char *file;
};

struct kernel_module {
	char *module; /* NULL for the kernel itself */
	uint64_t read_ns;
	char build_id[BUILD_ID_SIZE];
	VEC(struct code_section) sections;
};

struct kernel_mappings {
	struct kernel_module kernel;
	VEC(struct kernel_module) modules;
	struct ehprof_kernel_anchor anchor;
	struct module_files files;
	bool has_kallsyms;
};

/* What the kernel says of an address. The strings are empty if it says nothing. */
struct kernel_symbol {
	const char *name, *module;
	uint64_t offset;
	struct module_code code;
};

struct kernel_mappings *
kernel_mappings_new(const struct ehprof_kernel_anchor *anchor)
{
	struct kernel_mappings *mappings = xcalloc(1, sizeof(*mappings));

	mappings->anchor = *anchor;
	mappings->has_kallsyms = !access("/proc/kallsyms", F_OK);
	return mappings;
}

static void forget_sections(struct kernel_module *owner)
{
	vec_for_each(section, &owner->sections)
		free(section->file);
	vec_free(&owner->sections);
}

void kernel_mappings_free(struct kernel_mappings *mappings)
{
	if (!mappings)
		return;
	forget_sections(&mappings->kernel);
	vec_for_each(owner, &mappings->modules) {
		forget_sections(owner);
		free(owner->module);
	}
	vec_free(&mappings->modules);
	module_files_free(&mappings->files);
	free(mappings);
}

static void read_build_id(const char *path, char *id)
{
	AUTO_BUF struct buf notes = { 0 };

	*id = '\0';
	error_free(file_read(path, MAX_NOTES_SIZE, &notes));
	elf_record_build_id(notes.data, notes.size, HOST_IS_BIG_ENDIAN, id);
}

/* 0 if kptr_restrict hides it. */
static uint64_t read_text_start(void)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	uint64_t start = 0;
	char line[256];

	if (!symbols)
		return 0;
	for (int i = 0;
	     i < MAX_KALLSYMS_LINES && fgets(line, sizeof(line), symbols);
	     i++) {
		if (strstr(line, " _stext\n")) {
			start = strtoull(line, NULL, 16);
			break;
		}
	}
	fclose(symbols);
	return start;
}

static struct kernel_module *find_kernel(struct kernel_mappings *mappings)
{
	struct kernel_module *owner = &mappings->kernel;
	AUTO_BUF struct buf banner = { 0 };
	uint64_t start;

	if (owner->read_ns)
		return owner;
	owner->read_ns = clock_monotonic_ns();
	read_build_id("/sys/kernel/notes", owner->build_id);
	if (!*owner->build_id && mappings->anchor.address)
		error_free(file_read("/proc/version", MAX_NOTES_SIZE, &banner));
	if (banner.size)
		identity_of_kernel(&mappings->anchor, buf_text(&banner),
				   owner->build_id);
	start = read_text_start();
	if (start)
		vec_push(&owner->sections,
			 (struct code_section){ start, KERNEL_SPAN,
						xstrdup(KERNEL_STEXT_FILE) });
	else if (mappings->anchor.address)
		vec_push(&owner->sections,
			 (struct code_section){
				 kernel_schedule_base(mappings->anchor.address),
				 KERNEL_OFFSET_LIMIT / 2 +
					 (mappings->has_kallsyms ?
						  KERNEL_SPAN / 2 :
						  SPAN_AFTER_SCHEDULE),
				 xstrdup(KERNEL_SCHEDULE_FILE) });
	return owner;
}

static char *section_file(const char *module, const char *section)
{
	if (!strcmp(section, ".text"))
		return xasprintf(KERNEL_MODULE_FILE "%s", module);
	return xasprintf(KERNEL_MODULE_FILE "%s:%s", module, section);
}

static void read_section(struct kernel_module *owner, const char *folder,
			 const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
	AUTO_BUF struct buf text = { 0 };
	struct code_section section = { .span = SECTION_SPAN };

	error_free(file_read(path, 64, &text));
	section.start = strtoull(buf_text(&text), NULL, 16);
	if (!section.start)
		return;
	section.file = section_file(owner->module, name);
	vec_push(&owner->sections, section);
}

static void read_module(struct kernel_module *owner)
{
	AUTO_FREE char *folder =
		xasprintf("/sys/module/%s/sections", owner->module);
	AUTO_FREE char *notes = xasprintf(
		"/sys/module/%s/notes/.note.gnu.build-id", owner->module);
	DIR *sections = opendir(folder);
	struct dirent *entry;

	forget_sections(owner);
	read_build_id(notes, owner->build_id);
	if (!sections)
		return;
	while ((entry = readdir(sections))) {
		if (strstr(entry->d_name, ".text") &&
		    strncmp(entry->d_name, ".rel", 4) != 0)
			read_section(owner, folder, entry->d_name);
	}
	closedir(sections);
}

static struct kernel_module *find_module(struct kernel_mappings *mappings,
					 const char *module)
{
	uint64_t now_ns = clock_monotonic_ns();
	struct kernel_module *owner = NULL;

	vec_for_each(known, &mappings->modules) {
		if (!strcmp(known->module, module))
			owner = known;
	}
	if (!owner) {
		vec_push(&mappings->modules,
			 (struct kernel_module){ .module = xstrdup(module) });
		owner = &mappings->modules.items[mappings->modules.count - 1];
	} else if (now_ns - owner->read_ns < MODULE_LIFETIME_NS) {
		return owner;
	}
	owner->read_ns = now_ns;
	read_module(owner);
	return owner;
}

/* Cuts @text down to the name. */
static struct kernel_symbol parse_symbol(char *text)
{
	struct kernel_symbol symbol = { .name = text, .module = "" };
	char *rest = strchr(text, '\n'), *module;

	if (rest) {
		*rest = '\0';
		if (module_code_parse(rest + 1, &symbol.code))
			symbol.module = symbol.code.module;
	}
	rest = strchr(text, '+');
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

/* NULL for JIT code, whose distance from the kernel is a secret too. */
static const struct kernel_module *owner_of(struct kernel_mappings *mappings,
					    const struct kernel_symbol *symbol)
{
	if (*symbol->module)
		return find_module(mappings, symbol->module);
	if (*symbol->name ? is_bpf(symbol->name) : mappings->has_kallsyms)
		return NULL;
	return find_kernel(mappings);
}

static const struct code_section *section_at(const struct kernel_module *owner,
					     uint64_t address)
{
	const struct code_section *home = NULL;

	vec_for_each(section, &owner->sections) {
		if (address - section->start < section->span &&
		    (!home || section->start > home->start))
			home = section;
	}
	return home;
}

/* For a module of which /sys tells too little: its file says the rest. */
static bool map_by_file(struct kernel_mappings *mappings,
			struct profile *profile, const struct module_code *code,
			struct profile_mapping *mapping, uint64_t *address)
{
	AUTO_FREE char *file = NULL;
	struct module_place place;

	if (!module_files_place(&mappings->files, code, &place))
		return false;
	file = section_file(code->module, place.section);
	*mapping = (struct profile_mapping){
		.limit = SECTION_SPAN,
		.file = profile_intern(profile, file),
		.build_id = profile_intern(profile, place.identity),
	};
	*address = place.offset;
	return true;
}

/* Returns the mapping, and turns @address into an offset within it. */
static struct profile_mapping make_mapping(struct profile *profile,
					   const struct kernel_module *owner,
					   const struct kernel_symbol *symbol,
					   uint64_t *address)
{
	const struct code_section *home = owner ? section_at(owner, *address) :
						  NULL;
	struct profile_mapping mapping = { .limit = KERNEL_OFFSET_LIMIT };
	AUTO_FREE char *file = NULL;

	*address = home ? *address - home->start :
			  symbol->offset % KERNEL_OFFSET_LIMIT;
	if (home) {
		mapping.limit = home->span;
		mapping.file = profile_intern(profile, home->file);
	} else if (owner && owner->module && *owner->build_id) {
		file = xasprintf(KERNEL_MODULE_FILE "%s@%s", owner->module,
				 symbol->name);
		mapping.file = profile_intern(profile, file);
	} else if (symbol->code.module) {
		/* With no id, this says whose code it is and cannot be named. */
		file = section_file(symbol->module, ".text");
		mapping.file = profile_intern(profile, file);
		*address = symbol->code.offset % KERNEL_OFFSET_LIMIT;
		return mapping;
	} else {
		mapping.file = profile_intern(profile, KERNEL_OTHER_FILE);
		return mapping;
	}
	mapping.build_id = profile_intern(profile, owner->build_id);
	return mapping;
}

uint32_t kernel_mappings_location(struct kernel_mappings *mappings,
				  struct profile *profile, uint64_t address,
				  char *symbol, bool with_name)
{
	struct kernel_symbol said = parse_symbol(symbol);
	struct source_frame frame = { said.name, said.name };
	const struct kernel_module *owner = owner_of(mappings, &said);
	struct profile_mapping mapping;

	if (!owner || *owner->build_id || !said.code.module ||
	    !map_by_file(mappings, profile, &said.code, &mapping, &address))
		mapping = make_mapping(profile, owner, &said, &address);
	return profile_add_location(profile, FRAME_KERNEL,
				    profile_add_mapping(profile, &mapping),
				    address, &frame, *said.name && with_name);
}
