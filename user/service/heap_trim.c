// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * glibc keeps the pages of whatever was freed below the top of its heap, so the service
 * would stay as large as its worst moment. But each interval faults in again what a
 * trim took from the last, so a trim waits until the service has grown.
 */
#include "service/heap_trim.h"

#include <malloc.h>

#include "util/file.h"

#define GROWTH_DIVISOR 50
/* What is usual can also fall. */
#define MAX_INTERVALS 20

#ifdef __GLIBC__
/* The file starts with the pages that are mapped, resident and backed by files. */
static uint64_t private_pages(void)
{
	AUTO_BUF struct buf text = { 0 };
	uint64_t resident;
	char *rest;

	error_free(file_read("/proc/self/statm", 256, &text));
	resident = strtoull(strchrnul(buf_text(&text), ' '), &rest, 10);
	return resident - strtoull(rest, NULL, 10);
}

static uint64_t allowed_pages(const struct heap_trim *self)
{
	return self->usual_pages + self->usual_pages / GROWTH_DIVISOR;
}

void heap_trim_run(struct heap_trim *self)
{
	uint64_t pages = private_pages();

	/* A burst just after a trim must not pass for what is usual. */
	if (++self->intervals == 2)
		self->usual_pages = MIN(pages, allowed_pages(self) ?: pages);
	if (self->intervals < MAX_INTERVALS && pages <= allowed_pages(self))
		return;
	malloc_trim(0);
	self->intervals = 1;
}
#else
void heap_trim_run(struct heap_trim *self)
{
}
#endif
