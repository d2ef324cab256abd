// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The file gives no sizes. So an address gets a name only inside the kernel's text or
 * a module, and not, say, in code that BPF has made since.
 */
#include "recorder/perf/kallsyms.h"

#include <inttypes.h>
#include <stdio.h>

#include "util/clock.h"
#include "util/thread.h"

#define LINE_BYTES 1024
/* Only per-CPU variables, the first of which is at 0, come before the code. */
#define LINES_TO_JUDGE 16
#define MODULES_LIFETIME_NS NS_PER_SECOND

bool kallsyms_are_shown(void)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	char line[LINE_BYTES];
	bool is_shown = false;

	if (!file)
		return false;
	for (int i = 0; i < LINES_TO_JUDGE && fgets(line, sizeof(line), file);
	     i++)
		is_shown |= strtoull(line, NULL, 16) != 0;
	fclose(file);
	return is_shown;
}

/* A line is "NAME SIZE USERS DEPENDENTS STATE ADDRESS", and its users come and go. */
static void read_modules(struct buf *out)
{
	FILE *file = fopen("/proc/modules", "re");
	char line[4 * LINE_BYTES];

	while (file && fgets(line, sizeof(line), file)) {
		const char *size = strchr(line, ' '),
			   *address = strstr(line, " 0x");

		if (size && address)
			buf_printf(out, "\n%.*s %llu %llu", (int)(size - line),
				   line, strtoull(size, NULL, 10),
				   strtoull(address, NULL, 16));
	}
	if (file)
		fclose(file);
}

static uint32_t keep_word(struct kallsyms *self, const char *word, size_t size)
{
	uint32_t offset = (uint32_t)self->text.size;

	buf_add(&self->text, word, size);
	buf_add_char(&self->text, '\0');
	return offset;
}

/* A line is "ADDRESS TYPE NAME", and may go on with "\t[MODULE]". */
static void add_line(struct kallsyms *self, char *line, uint32_t *last_module)
{
	struct kernel_symbol_entry symbol = { strtoull(line, &line, 16) };
	char *name = line + 3, *module;
	size_t length;

	if (strlen(line) < 4)
		return;
	length = strcspn(name, "\t\n");
	module = name[length] == '\t' ? name + length + 2 : NULL;
	name[length] = '\0';
	if (!module && !strcmp(name, "_stext"))
		self->text_start = symbol.address;
	if (!module && !strcmp(name, "_etext"))
		self->text_end = symbol.address;
	/* On arm64 the end of the text can count as data. */
	if (!strchr("tTwW", line[1]))
		return;
	if (module) {
		module[strcspn(module, "]")] = '\0';
		if (strcmp(self->text.data + *last_module, module) != 0)
			*last_module = keep_word(self, module, strlen(module));
		symbol.module = *last_module;
	}
	symbol.name = keep_word(self, name, length);
	vec_push(&self->symbols, symbol);
}

/* Of several names for one address, the kernel prints the first. It is sorted last. */
static int by_address(const void *a, const void *b)
{
	const struct kernel_symbol_entry *one = a, *other = b;

	return COMPARE(one->address, other->address) ?:
		       COMPARE(other->name, one->name);
}

static void load(struct kallsyms *self)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	uint32_t last_module = 0;
	char line[LINE_BYTES];

	self->symbols.count = 0;
	buf_truncate(&self->text, 0);
	buf_add_char(&self->text, '\0');
	if (!file)
		return;
	while (fgets(line, sizeof(line), file))
		add_line(self, line, &last_module);
	fclose(file);
	buf_shrink(&self->text);
	vec_sort(&self->symbols, by_address);
}

static void refresh(struct kallsyms *self)
{
	struct buf modules = { 0 };

	read_modules(&modules);
	if (!self->checked_ns ||
	    strcmp(buf_text(&modules), buf_text(&self->modules)) != 0)
		load(self);
	buf_free(&self->modules);
	self->modules = modules;
	self->checked_ns = clock_monotonic_ns();
}

static bool is_in_module(const struct kallsyms *self, const char *module,
			 uint64_t address)
{
	AUTO_FREE char *key = xasprintf("\n%s ", module);
	char *at = strstr(buf_text(&self->modules), key);
	uint64_t size;

	if (!at)
		return false;
	size = strtoull(at + strlen(key), &at, 10);
	return address - strtoull(at, NULL, 10) < size;
}

void kallsyms_find(struct kallsyms *self, struct ehprof_kernel_name *name)
{
	const struct kernel_symbol_entry *symbol;
	uint64_t address = name->address;
	const char *module;
	bool is_in_text;
	size_t at;
	LOCKED(&self->lock);

	is_in_text = address >= self->text_start && address < self->text_end;
	if (!self->checked_ns ||
	    (!is_in_text &&
	     clock_monotonic_ns() > self->checked_ns + MODULES_LIFETIME_NS))
		refresh(self);
	*name->name = '\0';
	at = vec_count_while(each, &self->symbols, each->address <= address);
	if (!at)
		return;
	symbol = &self->symbols.items[at - 1];
	module = self->text.data + symbol->module;
	if (*module ? is_in_module(self, module, address) :
		      address >= self->text_start && address < self->text_end)
		snprintf(name->name, sizeof(name->name),
			 "%s+0x%" PRIx64 "%s%s%s",
			 self->text.data + symbol->name,
			 address - symbol->address, *module ? " [" : "", module,
			 *module ? "]" : "");
}

void kallsyms_free(struct kallsyms *self)
{
	vec_free(&self->symbols);
	buf_free(&self->text);
	buf_free(&self->modules);
}
