// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes the rows of one Go function, from the size of its frame at each pc. */
#include "cfi/providers/go_rows.h"

#define MAX_FRAME_BYTES (1 << 30)
#define PUSH_RBP 0x55

struct row go_rows_frame(const struct go_job *job, uint64_t address,
			 int32_t size, bool fp_saved)
{
	const struct ehprof_isa_info *isa = job->go->isa;
	struct row row = row_at_call(isa, address);

	row.cfa_offset += size;
	if (size && isa->link != EHPROF_NO_COLUMN)
		row_save(&row, isa->link, -size);
	if (fp_saved && job->go->arch->fp_slot != FP_NOT_SAVED)
		row_save(&row, isa->fp,
			 job->go->arch->fp_slot == FP_BELOW_FRAME ? -size - 8 :
								    -16);
	return row;
}

struct row go_rows_frame_by_fp(const struct go_job *job, uint64_t address,
			       int32_t size)
{
	struct row row = go_rows_frame(job, address, size, true);

	row.cfa_reg = job->go->isa->fp;
	row.cfa_offset = -row.offset[row.cfa_reg];
	return row;
}

/* Before 1.21, x86-64 makes the whole frame and then stores rbp in it. */
static void measure_prologue(struct go_job *job, int32_t size)
{
	unsigned int store = size == 8 ? 4 : size - 8 < 128 ? 5 : 8;

	job->frame_bytes = size;
	if (job->go->arch->fp_slot == FP_BELOW_FRAME) {
		job->fp_saved_after = 4;
		job->fp_set_after = 8;
	} else if (job->go->arch->fp_slot == FP_BELOW_RETURN_ADDRESS) {
		job->fp_saved_after = store;
		job->fp_set_after = 2 * store;
	}
}

static bool is_push(const struct go_job *job, uint64_t end)
{
	uint8_t last;

	return job->go->arch->fp_slot == FP_BELOW_RETURN_ADDRESS &&
	       elf_file_read_address(job->go->elf, end - 1, &last, 1) &&
	       last == PUSH_RBP;
}

static void add_run(struct go_job *job, const struct go_run *run, bool by_fp)
{
	uint64_t saved_at = run->start, set_at = run->start, until = run->end;
	int32_t size = run->value;

	if (size && !job->frame_bytes) {
		measure_prologue(job, size);
		if (by_fp && is_push(job, run->start)) {
			job->fp_saved_after = 0;
			job->fp_set_after = 3;
		}
		saved_at += job->fp_saved_after;
		set_at += job->fp_set_after;
	}
	if (saved_at > run->start || !size)
		vec_push(&job->made,
			 go_rows_frame(job, run->start, size, false));
	if (size && saved_at < until)
		vec_push(&job->made, go_rows_frame(job, saved_at, size, true));
	/* All but a pop restore the frame pointer one instruction early. */
	if (job->fp_saved_after)
		until -= 4;
	if (!by_fp || !size || set_at >= until)
		return;
	if (set_at == saved_at)
		job->made.count--;
	vec_push(&job->made, go_rows_frame_by_fp(job, set_at, size));
	if (until < run->end)
		vec_push(&job->made, go_rows_frame(job, until, size, true));
}

uint64_t go_rows_make(struct go_job *job, bool by_fp)
{
	struct go_run run =
		go_run_begin(&job->function, job->function.sp_values);
	uint64_t end = run.end;

	job->made.count = 0;
	job->frame_bytes = 0;
	job->fp_saved_after = job->fp_set_after = 0;
	while (go_run_next(job->go->table, &run) && run.value >= 0 &&
	       run.value < MAX_FRAME_BYTES) {
		/* Rules past the range are dropped, so keep only the last. */
		if (job->made.count > 4 && run.start < job->out->low)
			job->made.count = 0;
		add_run(job, &run, by_fp);
		end = run.end;
		if (end >= job->out->high && !job->code_size)
			break;
	}
	/* Cover the filler too, so that no later provider analyzes it. */
	return job->function.end - end <= MAX_FILLER_BYTES ? job->function.end :
							     end;
}

void go_rows_add(struct go_job *job, uint64_t start, uint64_t end,
		 unsigned int flags)
{
	struct row *first = job->made.items;
	size_t count = job->made.count;

	while (count && first[count - 1].address >= end)
		count--;
	for (; count > 1 && first[1].address <= start; count--)
		first++;
	if (!count || start >= end)
		return;
	first->address = MAX(first->address, start);
	cfi_writer_add(job->out, first, count, end, flags);
}
