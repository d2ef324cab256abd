// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Plays a process that writes what it likes in its heap region. The input is a list
 * of writes, each an offset, a size and the bytes. At a size of 0 the reader looks.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "recorder/heap/heap_process.h"

#define MAX_LOOKS 8

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_counted(void *context, const struct ehprof_sample *sample)
{
	if (!record_check_sample(&sample->record))
		abort();
}

/* The unwinder has a fuzzer of its own, which starts from any sound stack copy. */
static void take_sample(void *blocks, const struct ehprof_record *record)
{
	const struct ehprof_sample *sample = record_check_sample(record);

	if (!sample || !sample_stack_copy(sample))
		abort();
	sample = heap_blocks_keep(blocks, sample);
	if (sample)
		check_counted(NULL, sample);
}

static void look_once(struct heap_process *process, struct code_files *files,
		      struct heap_blocks *blocks, uint32_t room)
{
	struct heap_look look = { files, .room = room % (256 << 10) };
	AUTO_BUF struct buf scratch = { 0 };

	heap_process_look(process, &look);
	for (size_t at = 0; at < look.changes.size;) {
		const struct heap_change *change =
			(const void *)(look.changes.data + at);

		heap_change_apply(change, blocks, &scratch, take_sample,
				  blocks);
		at += change->size;
	}
	heap_blocks_list(blocks, check_counted, NULL);
	buf_free(&look.changes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint32_t most =
		heap_chunk_offset(HEAP_MAX_CHUNKS, HEAP_MAX_CHUNKS);
	struct code_files files = { PTHREAD_MUTEX_INITIALIZER };
	struct heap_process process = { { memfd_create("region", 0) },
					.user = PROCESS_USER_ANYONE };
	struct heap_blocks blocks = { 64 << 10, check_counted };
	uint32_t head[2];

	blocks.context = &blocks;
	if (ftruncate(process.region.fd, most))
		abort();
	for (int looks = 0; size >= sizeof(head) && looks < MAX_LOOKS;) {
		size_t length;

		memcpy(head, data, sizeof(head));
		length = MIN(head[1], size - sizeof(head));
		if (pwrite(process.region.fd, data + sizeof(head), length,
			   head[0] % most) < 0)
			abort();
		if (!length)
			look_once(&process, &files, &blocks, head[0]);
		looks += !length;
		data += sizeof(head) + length;
		size -= sizeof(head) + length;
	}
	heap_process_free(&process);
	heap_blocks_free(&blocks);
	code_files_free(&files);
	return 0;
}
