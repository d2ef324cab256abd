// SPDX-License-Identifier: GPL-2.0-or-later
/* Asks each provider in turn for the rules that the better ones left out. */
#include "cfi/unwind_tables.h"

#include "cfi/cfi_provider.h"
#include "elf/code_reader.h"

/* The code that one table covers. Its rules take about an eighth as much. */
#define TABLE_CODE_BYTES (256u << 10)
#define BIG_FILE_BYTES (16u << 20)
#define MAX_SEGMENTS_PER_TABLE 8
#define MAX_PADDING_BYTES 256

extern const struct cfi_provider trampoline_provider, eh_frame_provider,
	go_provider, debug_frame_provider, start_jumps_provider, plt_provider,
	entry_provider, v8_provider, derive_provider, exidx_provider;

/* The most trustworthy comes first. */
static const struct cfi_provider *const providers[] = {
	&trampoline_provider, /* overrides CFI that is known to be wrong */
	&eh_frame_provider, /* the compiler's own rules */
	&go_provider, /* knows of stack switches, unlike Go's .debug_frame */
	&debug_frame_provider, /* the compiler's, in a file that is not stripped */
	&start_jumps_provider, /* the one stub that nothing calls */
	&plt_provider, /* the linker's stubs */
	&entry_provider, /* where a process starts */
	&v8_provider, /* corrects derived rules for V8's builtins */
	&derive_provider, /* analyzes machine code */
	&exidx_provider, /* holds only at calls */
};

struct unwind_tables {
	struct cfi_context context;
	struct unwind_tables_options opts;
	bool opened[ARRAY_SIZE(providers)];
	void *state[ARRAY_SIZE(providers)];
	/* For the padding between functions, while a table is being built. */
	struct block_cache code;
	/* By the start of a full-sized table: which provider narrows it, plus one. */
	struct map narrowers;
};

struct error *unwind_tables_new(struct elf_file *elf,
				const struct unwind_tables_options *opts,
				struct unwind_tables **out)
{
	const struct elf_file_info *info = elf_file_info(elf);
	struct cfi_context *context;

	if (!ehprof_isa_info(info->isa) || !arch_ops_find(info->isa))
		return error_new(
			"%s is not for an instruction set that ehprof knows",
			info->path);
	*out = xcalloc(1, sizeof(**out));
	if (opts)
		(*out)->opts = *opts;
	context = &(*out)->context;
	context->elf = elf;
	context->blocks = (struct block_cache){ elf, BLOCKS_OF_1K };
	(*out)->code = (struct block_cache){ elf, BLOCKS_OF_4K };
	context->info = info;
	context->isa = ehprof_isa_info(info->isa);
	context->arch = arch_ops_find(info->isa);
	context->eh_frame = fde_index_new(&context->blocks, false);
	context->debug_frame = fde_index_new(&context->blocks, true);
	if (context->arch->has_exidx)
		exidx_index_init(&context->exidx, &context->blocks);
	return NULL;
}

void unwind_tables_trim(struct unwind_tables *tables)
{
	for (size_t i = 0; i < ARRAY_SIZE(providers); i++)
		if (tables->state[i] && providers[i]->trim)
			providers[i]->trim(tables->state[i]);
	fde_index_trim(tables->context.eh_frame);
	fde_index_trim(tables->context.debug_frame);
	block_cache_trim(&tables->context.blocks);
}

void unwind_tables_free(struct unwind_tables *tables)
{
	if (!tables)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(providers); i++)
		if (tables->state[i] && providers[i]->close)
			providers[i]->close(tables->state[i]);
	fde_index_free(tables->context.eh_frame);
	fde_index_free(tables->context.debug_frame);
	block_cache_trim(&tables->code);
	block_cache_trim(&tables->context.blocks);
	map_free(&tables->narrowers);
	free(tables);
}

/* Opens provider @i on first use. NULL if it has nothing for this file. */
static void *state_at(struct unwind_tables *tables, size_t i)
{
	const struct cfi_provider *provider = providers[i];
	struct cfi_context *context = &tables->context;

	if ((provider->origin == RULE_DERIVED && tables->opts.no_derive) ||
	    (provider->only_isa && provider->only_isa != context->info->isa))
		return NULL;
	if (!tables->opened[i])
		tables->state[i] = provider->open ? provider->open(context) :
						    context;
	tables->opened[i] = true;
	return tables->state[i];
}

struct cfi_context *unwind_tables_context(struct unwind_tables *tables)
{
	return &tables->context;
}

bool unwind_tables_next_fde(struct unwind_tables *tables, uint64_t address,
			    uint64_t *start, uint64_t *end)
{
	return cfi_next_fde(&tables->context, address, start, end);
}

static bool is_padding(struct unwind_tables *tables, uint64_t start,
		       uint64_t end)
{
	uint8_t code[MAX_PADDING_BYTES];

	return end - start <= sizeof(code) &&
	       block_cache_read(&tables->code, start, code, end - start) &&
	       arch_ops_is_padding(tables->context.arch, code, end - start);
}

struct gap {
	uint64_t start, end; /* file offsets */
};

typedef VEC(struct gap) gap_vec;

/*
 * Adds the parts of @gap that have no rules. Padding is left out, but not at an
 * edge of @gap, because that may lie in the middle of an instruction.
 */
static void find_gaps(struct unwind_tables *tables,
		      const struct cfi_writer *writer, size_t *next_range,
		      struct gap gap, gap_vec *out)
{
	uint64_t start = gap.start;

	for (; *next_range < writer->ranges.count; ++*next_range) {
		const struct fde_range *range =
			&writer->ranges.items[*next_range];

		if (range->start >= gap.end)
			break;
		if (range->start > start &&
		    (start == gap.start ||
		     !is_padding(tables, start, range->start)))
			vec_push(out, (struct gap){ start, range->start });
		start = MAX(start, range->end);
	}
	if (start < gap.end)
		vec_push(out, (struct gap){ start, gap.end });
}

/* The file offsets of a table, which shrink around @inside as providers ask. */
struct table_bounds {
	uint64_t inside, start, end;
	size_t nr_asked; /* providers, from the first on */
};

/* Returns true if provider @i has shrunk @bounds. */
static bool narrow(struct unwind_tables *tables, size_t i,
		   struct table_bounds *bounds)
{
	uint64_t size;

	if (!bounds || !providers[i]->narrow || i < bounds->nr_asked)
		return false;
	bounds->nr_asked = i + 1;
	size = bounds->end - bounds->start;
	providers[i]->narrow(tables->state[i], bounds->inside, &bounds->start,
			     &bounds->end);
	return bounds->end - bounds->start != size;
}

static bool cover_segment(struct unwind_tables *tables,
			  struct cfi_writer *writer, struct gap whole,
			  struct table_bounds *bounds)
{
	AUTO_VEC gap_vec gaps = { 0 };

	vec_push(&gaps, whole);
	for (size_t i = 0; i < ARRAY_SIZE(providers) && gaps.count; i++) {
		void *state = state_at(tables, i);
		size_t next_range = 0;
		gap_vec left = { 0 };

		if (!state)
			continue;
		if (narrow(tables, i, bounds))
			return false;
		writer->origin = providers[i]->origin;
		vec_for_each(gap, &gaps) {
			writer->low = gap->start - writer->to_offset;
			writer->high = gap->end - writer->to_offset;
			providers[i]->cover(state, writer->low, writer->high,
					    writer);
			find_gaps(tables, writer, &next_range, *gap, &left);
		}
		vec_free(&gaps);
		gaps = left;
	}
	return true;
}

/* Linux 3.10 links its x86-64 vDSO 9 MiB below the top of the address space. */
static bool is_old_vdso(const struct elf_segment *seg)
{
	return seg->address == 0xffffffffff700000 && seg->file_size < 65536;
}

/* Returns false as soon as @bounds, if it is given, has shrunk. */
static bool cover(struct unwind_tables *tables, struct cfi_writer *writer,
		  uint64_t end, struct table_bounds *bounds)
{
	const struct elf_file_info *info = tables->context.info;
	unsigned int count = 0;

	writer->isa = info->isa;
	writer->is_big_endian = info->is_big_endian;
	elf_for_each_segment(seg, tables->context.elf) {
		struct gap gap = { MAX(writer->start, seg->file_offset),
				   MIN(MIN(end, info->size),
				       seg->file_offset + seg->file_size) };

		/* Providers can add to an address below 2^62 and never wrap. */
		if (!elf_segment_is_code(seg) || gap.start >= gap.end ||
		    ((seg->address | seg->file_size) >> 62 &&
		     !is_old_vdso(seg)))
			continue;
		if (++count > MAX_SEGMENTS_PER_TABLE)
			break;
		writer->to_offset = seg->file_offset - seg->address;
		if (!cover_segment(tables, writer, gap, bounds))
			return false;
	}
	return true;
}

struct error *unwind_tables_build(struct unwind_tables *tables,
				  uint64_t file_offset,
				  struct unwind_table **out)
{
	const struct elf_file_info *info = tables->context.info;
	struct table_bounds bounds = { .inside = file_offset };
	uint64_t size = TABLE_CODE_BYTES, start;
	size_t narrower;

	if (!elf_file_is_attached(tables->context.elf))
		return error_new("%s is no longer open", info->path);
	/* A big file's hot code is sparse, so smaller tables waste less. */
	if (info->size > BIG_FILE_BYTES)
		size /= 2;
	bounds.start = start = file_offset & ~(size - 1);
	bounds.end = start + size ?: UINT64_MAX;
	/* Finding that out takes the better providers through all of that code. */
	narrower = map_get_number(&tables->narrowers, start);
	if (narrower)
		narrow(tables, narrower - 1, &bounds);
	for (*out = NULL; !*out;) {
		CLEANUP(cfi_writer_free)
		struct cfi_writer writer = { .start = bounds.start };

		if (cover(tables, &writer, bounds.end, &bounds))
			*out = cfi_writer_finish(&writer, bounds.end);
		else if (!narrower)
			map_put_number(&tables->narrowers, start,
				       narrower = bounds.nr_asked);
	}
	block_cache_trim(&tables->code);
	return NULL;
}

static void count_range(struct unwind_tables *tables, struct gap whole,
			uint64_t bytes[NR_RULE_ORIGINS])
{
	CLEANUP(cfi_writer_free)
	struct cfi_writer writer = { .start = whole.start };
	AUTO_VEC gap_vec gaps = { 0 };
	size_t next_range = 0;

	cover(tables, &writer, whole.end, NULL);
	vec_for_each(range, &writer.ranges)
		bytes[range->origin] += range->end - range->start;
	find_gaps(tables, &writer, &next_range, whole, &gaps);
	vec_for_each(gap, &gaps)
		if (!is_padding(tables, gap->start, gap->end))
			bytes[RULE_NONE] += gap->end - gap->start;
}

void unwind_tables_coverage(struct unwind_tables *tables,
			    uint64_t bytes[NR_RULE_ORIGINS])
{
	struct code_reader *code = code_reader_new(tables->context.elf, 0);
	uint32_t start, end = 0;
	uint64_t offset, size;

	memset(bytes, 0, NR_RULE_ORIGINS * sizeof(*bytes));
	for (uint32_t at = 0; code_reader_next_run(code, at, &start, &end);
	     at += size) {
		at = MAX(at, start);
		size = MIN(end - at, TABLE_CODE_BYTES);
		if (elf_file_offset_of(tables->context.elf, at, &offset) &&
		    offset < tables->context.info->size)
			count_range(tables,
				    (struct gap){ offset, offset + size },
				    bytes);
	}
	code_reader_free(code);
}

static void find_function(struct unwind_tables *tables, uint64_t address,
			  struct address_info *found)
{
	for (size_t i = 0; i < ARRAY_SIZE(providers); i++) {
		uint64_t start;

		/* A stub is no part of the function that lies before it. */
		if (!providers[i]->function_at ||
		    (found->origin == RULE_STUB &&
		     providers[i]->origin == RULE_DERIVED) ||
		    !state_at(tables, i) ||
		    !providers[i]->function_at(tables->state[i], address,
					       &start))
			continue;
		found->has_function = elf_file_offset_of(
			tables->context.elf, start, &found->function_offset);
		return;
	}
}

/* Whether a return can lead to the one rule in @writer with no call made. */
static bool needs_no_call(const struct cfi_writer *writer,
			  struct address_info *found)
{
	AUTO_FREE struct unwind_table *table =
		cfi_writer_finish(writer, writer->start + 1);
	struct ehprof_cfi cfi;
	s32 budget = TABLE_MAX_BYTES;

	cfi.table = (struct ehprof_table){ .index = table->index,
					   .bytes = table->bytes,
					   .nr_entries = table->nr_entries,
					   .size = table->size,
					   .swapped = table->swapped };
	if (ehprof_cfi_interpret(&cfi, ehprof_isa_info(writer->isa), 0,
				 &budget))
		return false;
	found->signal_frame = cfi.signal_frame;
	/* Go's runtime makes up return addresses. */
	return cfi.signal_frame || found->origin == RULE_GO ||
	       cfi.row.how[cfi.ra_column] == EHPROF_UNDEFINED;
}

void unwind_tables_address_info(struct unwind_tables *tables,
				uint64_t file_offset,
				struct address_info *found)
{
	CLEANUP(cfi_writer_free)
	struct cfi_writer writer = { .start = file_offset };
	uint64_t address, code;

	*found = (struct address_info){ .origin = RULE_NONE };
	if (!elf_file_is_attached(tables->context.elf) ||
	    !elf_file_address_of(tables->context.elf, file_offset, &address))
		return;
	cover(tables, &writer, file_offset + 1, NULL);
	if (writer.ranges.count)
		found->origin = writer.ranges.items[0].origin;
	find_function(tables, address, found);
	found->not_a_call = !needs_no_call(&writer, found) &&
			    block_cache_read_around(&tables->context.blocks,
						    address, sizeof(code) - 1,
						    &code, sizeof(code)) &&
			    !arch_ops_ends_in_call(tables->context.elf, &code);
}
