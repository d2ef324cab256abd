// SPDX-License-Identifier: GPL-2.0-or-later
/* A host for the unwinder that looks at another process, or this one, via /proc. */
#include "support/task.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "unwind/unwind_internal.h"
#include "util/text.h"
#include "util/vec.h"

#define OFFSET_BITS 40
#define IN_FILE (1ull << 63)
#define PAGE_BYTES 4096
#define RANGE_BYTES (4 * PAGE_BYTES)

struct file {
	char *path;
	struct elf_file *obj;
	struct unwind_tables *tables;
	VEC(struct unwind_table *) chunks;
};

struct mapping {
	uint64_t start, end, file_offset;
	bool executable;
	char *path;
};

struct task {
	struct ehprof_unwinder unwinder;
	pid_t pid;
	enum ehprof_isa isa;
	uint64_t base;
	int memory;
	bool swaps_words;
	struct unwind_tables_options options;
	VEC(struct mapping) mappings;
	VEC(struct file *) files;
	/* The unwinder holds two memory ranges while it asks for a third. */
	/* One more than the unwinder holds on to. */
	uint8_t ranges[EHPROF_KNOWN_MAPPINGS + 1][RANGE_BYTES];
	size_t nr_ranges;
	uint64_t frames[TASK_MAX_FRAMES];
	char name[256];
};

void must(struct error *err)
{
	if (err)
		exit(error_report(err));
}

bool task_read(struct task *task, uint64_t address, void *out, size_t size)
{
	return pread(task->memory, out, size, (off_t)(address + task->base)) ==
	       (ssize_t)size;
}

void task_use_tables_only(struct task *task)
{
	task->options.no_derive = true;
}

void task_swap_words(struct task *task)
{
	task->swaps_words = true;
}

void task_forget_mappings(struct task *task)
{
	vec_for_each(mapping, &task->mappings)
		free(mapping->path);
	task->mappings.count = 0;
}

static void read_mappings(struct task *task)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/maps", task->pid);
	FILE *maps = fopen(path, "re");
	char line[4352];

	task_forget_mappings(task);
	while (maps && fgets(line, sizeof(line), maps)) {
		char *at = line, *name = strpbrk(line, "/[");
		struct mapping mapping;

		line[strcspn(line, "\n")] = 0;
		mapping.start = strtoull(at, &at, 16) - task->base;
		mapping.end = strtoull(at + 1, &at, 16) - task->base;
		mapping.executable = at[3] == 'x';
		mapping.file_offset = strtoull(at + 5, NULL, 16);
		mapping.path = xstrdup(name ? name : "");
		vec_push(&task->mappings, mapping);
	}
	if (maps)
		fclose(maps);
}

static const struct mapping *mapping_at(struct task *task, uint64_t address)
{
	for (int tries = 0; tries < 2; tries++) {
		vec_for_each(mapping, &task->mappings)
			if (address >= mapping->start && address < mapping->end)
				return mapping;
		read_mappings(task);
	}
	return NULL;
}

uint64_t task_mapping_end(struct task *task, uint64_t address)
{
	const struct mapping *mapping = mapping_at(task, address);

	return mapping ? mapping->end : address;
}

/* Returns its place in the list, counting from 1, or 0. */
static size_t file_of(struct task *task, const struct mapping *mapping)
{
	size_t size = mapping->end - mapping->start;
	struct file file = { 0 };
	struct error *err;

	for (size_t i = 0; i < task->files.count; i++)
		if (!strcmp(task->files.items[i]->path, mapping->path))
			return i + 1;
	if (!strcmp(mapping->path, "[vdso]")) {
		AUTO_FREE void *image = xmalloc(size);

		task_read(task, mapping->start, image, size);
		err = elf_file_from_memory(image, size, mapping->path,
					   &file.obj);
	} else {
		err = elf_file_from_path(mapping->path, &file.obj);
	}
	if (err) {
		error_free(err);
		return 0;
	}
	must(unwind_tables_new(file.obj, &task->options, &file.tables));
	file.path = xstrdup(mapping->path);
	vec_push(&task->files, xmemdup(&file, sizeof(file)));
	return task->files.count;
}

static enum ehprof_stop_reason find_mapping(struct ehprof_unwinder *unwinder,
					    u64 address,
					    struct ehprof_exec_mapping *code)
{
	struct task *task = container_of(unwinder, struct task, unwinder);
	const struct mapping *mapping = mapping_at(task, address);
	bool emulated = task->isa >= EHPROF_ISA_ARM64;
	size_t id;

	/* An emulator never maps its guest's code as executable. */
	if (!mapping || (!mapping->executable && !emulated))
		return EHPROF_STOP_NO_MAPPING;
	*code = (struct ehprof_exec_mapping){ mapping->start, mapping->end, 0,
					      NULL };
	id = file_of(task, mapping);
	if (!id)
		return emulated ? EHPROF_STOP_NO_MAPPING : EHPROF_STOP_NONE;
	code->dso = task->files.items[id - 1];
	code->bias = (IN_FILE | (u64)id << OFFSET_BITS) + mapping->file_offset -
		     mapping->start;
	return EHPROF_STOP_NONE;
}

static uint64_t offset_of(uint64_t frame)
{
	return frame & ((1ull << OFFSET_BITS) - 1);
}

static enum ehprof_stop_reason find_table(struct ehprof_unwinder *unwinder,
					  void *dso, u64 frame,
					  struct ehprof_table *table)
{
	uint64_t offset = offset_of(frame);
	struct file *file = dso;
	struct unwind_table *chunk = NULL;

	(void)unwinder;
	vec_for_each(each, &file->chunks)
		if (offset >= (*each)->start && offset < (*each)->end)
			chunk = *each;
	if (!chunk) {
		must(unwind_tables_build(file->tables, offset, &chunk));
		vec_push(&file->chunks, chunk);
	}
	*table = (struct ehprof_table){ frame - offset + chunk->start,
					chunk->index, chunk->bytes,
					chunk->nr_entries, chunk->size };
	table->swapped = chunk->swapped;
	return EHPROF_STOP_NONE;
}

static enum ehprof_stop_reason find_memory(struct ehprof_unwinder *unwinder,
					   u64 address,
					   struct ehprof_memory_range *range)
{
	struct task *task = container_of(unwinder, struct task, unwinder);
	uint8_t *copy =
		task->ranges[task->nr_ranges % ARRAY_SIZE(task->ranges)];
	uint64_t start = address & ~(uint64_t)(PAGE_BYTES - 1);
	ssize_t got = pread(task->memory, copy, RANGE_BYTES,
			    (off_t)(start + task->base));

	if (got <= 0)
		return EHPROF_STOP_UNREADABLE;
	for (ssize_t at = 0; task->swaps_words && at < got; at += 4)
		store_number(copy + at, load_number(copy + at, 4, true), 4,
			     false);
	task->nr_ranges++;
	*range = (struct ehprof_memory_range){ start, start + (size_t)got,
					       (uintptr_t)copy - start };
	return EHPROF_STOP_NONE;
}

struct task *task_open(pid_t pid, enum ehprof_isa isa, uint64_t base)
{
	static const struct ehprof_unwinder_ops ops = { find_mapping,
							find_table,
							find_memory };
	AUTO_FREE char *path = xasprintf("/proc/%d/mem", pid);
	struct task *task = xcalloc(1, sizeof(*task));

	task->pid = pid;
	task->isa = isa;
	task->base = base;
	task->memory = open(path, O_RDONLY | O_CLOEXEC);
	if (task->memory < 0)
		must(error_from_errno("cannot open %s", path));
	task->unwinder = (struct ehprof_unwinder){
		.ops = &ops,
		.cache = xcalloc(1, ehprof_cache_size()),
		.scratch = xcalloc(1, ehprof_scratch_size()),
		.frames = task->frames,
		.max_frames = TASK_MAX_FRAMES,
	};
	return task;
}

void task_close(struct task *task)
{
	vec_for_each(each, &task->files) {
		struct file *file = *each;

		vec_for_each(chunk, &file->chunks)
			free(*chunk);
		vec_free(&file->chunks);
		unwind_tables_free(file->tables);
		elf_file_free(file->obj);
		free(file->path);
		free(file);
	}
	task_forget_mappings(task);
	vec_free(&task->mappings);
	vec_free(&task->files);
	free(task->unwinder.cache);
	free(task->unwinder.scratch);
	close(task->memory);
	free(task);
}

struct ehprof_unwinder *task_unwind(struct task *task)
{
	task->unwinder.nr_frames = 0;
	task->unwinder.budget = INT32_MAX;
	return &task->unwinder;
}

uint64_t task_frame(struct task *task, uint64_t address)
{
	struct ehprof_exec_mapping code;

	return address +
	       (find_mapping(&task->unwinder, address, &code) ? 0 : code.bias);
}

static struct file *file_at(struct task *task, uint64_t frame)
{
	size_t id = (frame & ~IN_FILE) >> OFFSET_BITS;

	return frame & IN_FILE ? task->files.items[id - 1] : NULL;
}

struct elf_file *task_dso(struct task *task, uint64_t frame,
			  struct unwind_tables **tables)
{
	const struct file *file = file_at(task, frame);

	*tables = file ? file->tables : NULL;
	return file ? file->obj : NULL;
}

const char *task_name(struct task *task, uint64_t frame)
{
	const struct file *file = file_at(task, frame);

	snprintf(task->name, sizeof(task->name), "%s+0x%" PRIx64,
		 file ? text_basename(file->path) : "?",
		 file ? offset_of(frame) : frame);
	return task->name;
}

static struct address_info address_info_of(struct task *task, uint64_t frame)
{
	const struct file *file = file_at(task, frame);
	struct address_info facts = { .origin = RULE_NONE };

	if (file)
		unwind_tables_address_info(file->tables, offset_of(frame),
					   &facts);
	return facts;
}

bool task_denies_call(struct task *task, uint64_t frame)
{
	return address_info_of(task, frame).not_a_call;
}

const char *task_origin(struct task *task, uint64_t frame)
{
	static const char *const names[NR_RULE_ORIGINS] = {
		[RULE_NONE] = "none",	    [RULE_EH_FRAME] = "eh_frame",
		[RULE_EXIDX] = "exidx",	    [RULE_DEBUG_FRAME] = "debug_frame",
		[RULE_GO] = "go",	    [RULE_STUB] = "stub",
		[RULE_DERIVED] = "derived",
	};

	return names[address_info_of(task, frame).origin];
}
