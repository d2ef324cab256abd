// SPDX-License-Identifier: GPL-2.0-or-later
/* Analyzes the gaps in a binary's tables, and hands the result over as rows. */
#include "cfi/providers/from_machine_code.h"

#include "cfi/derive/derived_cache.h"
#include "util/free_memory.h"
#include "util/memory_turns.h"

#define ROWS_AT_ONCE 64
#define MAX_PADDING_BYTES 256
#define MAX_GAPS_PER_TABLE 16
/* Results outlive a trim: every new address in a profile asks for them. */
#define MAX_IDLE_RESULT_BYTES (256u << 10)
#define MAX_RESULT_BYTES (768u << 10)
/* For one large range. With less free, stacks are truncated. */
#define ANALYSIS_MEMORY (2u << 20)

struct derive {
	const struct cfi_context *context;
	uint64_t base;
	struct program program;
	struct derived_cache cache;
};

const char *derive_obstacle(enum ehprof_isa isa)
{
	const struct arch_ops *arch = arch_ops_find(isa);

	if (!arch || !arch->decoder)
		return "this ehprof has no decoder for the instruction set";
	return NULL;
}

static void *derive_open(struct cfi_context *context)
{
	struct derive derive = { .context = context,
				 .program.arch =
					 arch_ops_decoder(context->elf) };

	if (context->info->nr_segments)
		derive.base = context->info->segments[0].address >> 32 << 32;
	return derive.program.arch ? xmemdup(&derive, sizeof(derive)) : NULL;
}

static void derive_trim(void *state)
{
	struct derive *derive = state;

	if (derived_cache_bytes(&derive->cache) > MAX_IDLE_RESULT_BYTES)
		derived_cache_free(&derive->cache);
	entry_points_free(TAKE(derive->program.entry_points));
	code_reader_free(TAKE(derive->program.code));
}

static void derive_close(void *state)
{
	struct derive *derive = state;

	derive_trim(derive);
	derived_cache_free(&derive->cache);
	free(derive);
}

static bool next_run(struct derive *derive, uint32_t address, uint32_t *start,
		     uint32_t *end)
{
	if (!derive->program.code)
		derive->program.code =
			code_reader_new(derive->context->elf, derive->base);
	return code_reader_next_run(derive->program.code, address, start, end);
}

static bool next_fde(const struct derive *derive, uint32_t address,
		     uint32_t *start, uint32_t *end)
{
	uint64_t low, high, base = derive->base;

	if (!cfi_next_fde(derive->context, base + address, &low, &high))
		return false;
	*start = low < base ? 0 : MIN(low - base, UINT32_MAX);
	*end = MIN(high - base, UINT32_MAX);
	return *end > address;
}

/* The end of the last FDE from @floor up to @address, or else @floor. */
static uint32_t gap_start(const struct derive *derive, uint32_t floor,
			  uint32_t address)
{
	uint32_t from = address, start, end;

	/* Near first: where there are FDEs at all, there are many. */
	for (uint32_t reach = 1; from > floor; reach *= 16) {
		uint32_t found = 0;

		from = address - MIN(reach, address - floor);
		while (found < address &&
		       next_fde(derive, MAX(from, found), &start, &end) &&
		       start < address)
			found = MIN(end, address);
		if (found)
			return found;
	}
	return floor;
}

static bool is_padding(const struct derive *derive, uint32_t start,
		       uint32_t end)
{
	uint8_t bytes[MAX_PADDING_BYTES];
	size_t size = end - start;

	return size <= sizeof(bytes) &&
	       code_reader_read(derive->program.code, start, bytes, size) ==
		       size &&
	       arch_ops_is_padding(derive->context->arch, bytes, size);
}

static const struct analyzed_range *add_range(struct derive *derive,
					      struct range_request *request)
{
	const struct exidx_index *exidx = &derive->context->exidx;
	uint64_t hint = derive->base + request->start;
	AUTO_VEC VEC(uint32_t) hints = { 0 };

	if (derived_cache_bytes(&derive->cache) > MAX_RESULT_BYTES)
		derived_cache_free(&derive->cache);
	if (is_padding(derive, request->start, request->end) ||
	    free_memory_bytes() < ANALYSIS_MEMORY)
		return derived_cache_add(&derive->cache, NULL, request);
	IN_MEMORY_TURN();

	if (!derive->program.entry_points)
		derive->program.entry_points = entry_points_new(
			derive->context->elf, derive->program.code);
	while (hints.count < RANGE_BYTES) {
		hint = exidx_index_entry(exidx, exidx_index_search(exidx, hint))
			       .start;
		if (hint == UINT64_MAX || hint - derive->base >= request->end)
			break;
		vec_push(&hints, hint - derive->base);
		hint += 2;
	}
	request->hints = hints.items;
	request->nr_hints = hints.count;
	request->process_entry = derive->context->info->entry - derive->base;
	return derived_cache_add(&derive->cache, &derive->program, request);
}

/*
 * A range is the part of a gap between FDEs that lies in one aligned RANGE_BYTES,
 * so its rules do not depend on who asks. Where @address is in none, this gives
 * NULL and the @next address that could be.
 */
static const struct analyzed_range *range_at(struct derive *derive,
					     uint32_t address, uint32_t *next)
{
	const struct analyzed_range *range =
		derived_cache_find(&derive->cache, address);
	uint32_t aligned = address - address % RANGE_BYTES;
	uint32_t run_start, run_end, fde_start, fde_end;
	struct range_request request = { 0 };

	if (range)
		return range;
	if (!next_run(derive, address, &run_start, &run_end))
		run_start = UINT32_MAX;
	*next = run_start;
	if (run_start > address)
		return NULL;
	request.end = MIN(run_end, aligned + RANGE_BYTES);
	if (next_fde(derive, address, &fde_start, &fde_end)) {
		*next = fde_end;
		if (fde_start <= address)
			return NULL;
		request.end = MIN(request.end, fde_start);
	}
	request.floor = gap_start(
		derive, MAX(run_start, aligned - MIN(aligned, RANGE_REACH)),
		address);
	request.start = MAX(request.floor, aligned);
	return add_range(derive, &request);
}

void derive_spans(void *state, uint64_t start, uint64_t end, span_fn *report,
		  void *context)
{
	struct derive *derive = state;
	uint64_t limit = UINT32_MAX - 2 * RANGE_BYTES;
	uint32_t at = start - derive->base, next = 0;

	if (start - derive->base > limit)
		return;
	for (end = MIN(end - derive->base, limit); at < end; at = next) {
		const struct analyzed_range *range =
			range_at(derive, at, &next);

		if (!range)
			continue;
		derived_cache_report(&derive->cache, range, at, end, report,
				     context);
		next = range->end;
	}
}

/* The nearest edges around one file offset. */
struct bounds {
	uint64_t inside, start, end;
};

static void add_edge(struct bounds *bounds, uint64_t edge)
{
	if (edge <= bounds->inside)
		bounds->start = MAX(bounds->start, edge);
	else
		bounds->end = MIN(bounds->end, edge);
}

struct edges {
	struct bounds all, of_ranges;
	unsigned int nr_gaps;
};

static void add_gaps(const struct derive *derive, uint32_t at, uint32_t end,
		     uint64_t to_offset, struct edges *edges)
{
	for (uint32_t stop, next; at < end; at = next) {
		if (!next_fde(derive, at, &stop, &next))
			stop = next = end;
		stop = MIN(stop, end);
		if (stop <= at || is_padding(derive, at, stop))
			continue;
		edges->nr_gaps++;
		add_edge(&edges->all, at + to_offset);
		add_edge(&edges->all, stop + to_offset);
		for (uint64_t edge = (at | (RANGE_BYTES - 1)) + 1ULL;
		     edge < stop; edge += RANGE_BYTES) {
			add_edge(&edges->all, edge + to_offset);
			add_edge(&edges->of_ranges, edge + to_offset);
		}
	}
}

/*
 * Rules are derived only close to samples, so that the start files of every
 * program are not analyzed.
 */
static void derive_narrow(void *state, uint64_t file_offset, uint64_t *start,
			  uint64_t *end)
{
	const struct bounds whole = { file_offset, *start, *end }, *best;
	struct edges edges = { whole, whole };
	struct derive *derive = state;
	uint32_t low, high = 0;
	uint64_t offset;

	while (next_run(derive, high, &low, &high)) {
		if (!elf_file_offset_of(derive->context->elf,
					derive->base + low, &offset) ||
		    offset >= *end || offset + (high - low) <= *start)
			continue;
		add_gaps(derive, low + (MAX(offset, *start) - offset),
			 low + MIN(high - low, *end - offset), offset - low,
			 &edges);
	}
	best = edges.nr_gaps > MAX_GAPS_PER_TABLE ? &edges.of_ranges :
						    &edges.all;
	*start = best->start;
	*end = best->end;
}

struct collector {
	const struct derive *derive;
	struct cfi_writer *out;
	uint32_t end, function; /* of the last span */
	size_t nr_rows;
	struct row row[ROWS_AT_ONCE];
};

static void flush_rows(struct collector *to)
{
	cfi_writer_add(to->out, to->row, to->nr_rows,
		       to->derive->base + to->end, 0);
	to->nr_rows = 0;
}

static void collect(void *context, const struct span *span)
{
	struct collector *to = context;
	struct row *row;

	if (span->function != to->function || span->start != to->end ||
	    to->nr_rows == ROWS_AT_ONCE)
		flush_rows(to);
	to->function = span->function;
	to->end = span->end;
	row = &to->row[to->nr_rows++];
	frame_to_row(to->derive->program.arch, &span->frame, row);
	row->address = to->derive->base + span->start;
}

static void derive_cover(void *state, uint64_t start, uint64_t end,
			 struct cfi_writer *out)
{
	struct collector to = { .derive = state, .out = out };

	derive_spans(state, start, end, collect, &to);
	flush_rows(&to);
}

static void note_function(void *context, const struct span *span)
{
	*(uint32_t *)context = span->function;
}

static bool derive_function_at(void *state, uint64_t address, uint64_t *start)
{
	const struct derive *derive = state;
	uint32_t function = 0;

	derive_spans(state, address, address + 1, note_function, &function);
	*start = derive->base + function;
	return function;
}

const struct cfi_provider derive_provider = {
	.origin = RULE_DERIVED,
	.open = derive_open,
	.close = derive_close,
	.trim = derive_trim,
	.narrow = derive_narrow,
	.cover = derive_cover,
	.function_at = derive_function_at,
};
