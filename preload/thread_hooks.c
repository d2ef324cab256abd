// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Learns where each new thread's stack lies. pthread_getattr_np() would say, but
 * it takes a lock, allocates and makes a system call.
 */
#include "preload.h"

#include <pthread.h>

#define NR_STARTS 256
/* What the C library keeps at the top of a stack, beside thread-local variables. */
#define THREAD_BLOCK_BYTES 8192
/* The C library's frames above the thread's first function take less than this. */
#define START_FRAMES_BYTES 1536

/* These machines have an older pthread_create() too, which dlsym() can prefer. */
#if defined(__i386__)
#define CREATE_VERSION "GLIBC_2.1"
#elif defined(__mips__)
#define CREATE_VERSION "GLIBC_2.2"
#endif

void *dlvsym(void *handle, const char *name, const char *version)
	__attribute__((weak));

typedef void *thread_fn(void *argument);
typedef int create_fn(pthread_t *thread, const pthread_attr_t *attributes,
		      thread_fn *run, void *argument);

/* Not from malloc(): one free() would give the thread an arena of its own. */
static struct thread_start {
	thread_fn *run; /* NULL if the entry is free */
	void *argument;
	size_t stack_bytes;
} starts[NR_STARTS];

static NOINLINE void note_stack(size_t size)
{
	size_t above = this_process.tls_bytes + THREAD_BLOCK_BYTES;
	uintptr_t here = (uintptr_t)__builtin_frame_address(0);
	uintptr_t self = (uintptr_t)pthread_self();
	uintptr_t end = (here | (PAGE_BYTES - 1)) + 1;

	/* The thread's own block lies in the same mapping, unless it is far off. */
	if (self > here && self - here <= above)
		end = self;
	if (end - here > START_FRAMES_BYTES)
		end = here + START_FRAMES_BYTES;
	if (size > above)
		this_thread.stack =
			(struct address_range){ here - (size - above), end };
}

static void *start_thread(void *context)
{
	struct thread_start *start = context;
	thread_fn *run = start->run;
	void *argument = start->argument;

	note_stack(start->stack_bytes);
	store(&start->run, NULL);
	return run(argument);
}

static size_t stack_bytes_of(const pthread_attr_t *attributes)
{
	pthread_attr_t usual = { 0 };
	size_t size = 0;

	if (!attributes)
		pthread_attr_init(&usual);
	pthread_attr_getstacksize(attributes ?: &usual, &size);
	return size;
}

static create_fn *find_create(void)
{
	static create_fn *known;
	create_fn *found = load(&known);

#ifdef CREATE_VERSION
	if (!found && dlvsym)
		found = dlvsym(NEXT_OBJECT, "pthread_create", CREATE_VERSION);
#endif
	found = found ?:
			(create_fn *)find_symbol(NEXT_OBJECT, "pthread_create");
	store(&known, found);
	return found;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			  thread_fn *run, void *argument)
{
	create_fn *create = find_create();

	process_start();
	for (int i = 0; this_process.region && i < NR_STARTS; i++) {
		struct thread_start *start = &starts[i];
		int code;

		if (load(&start->run) || !replace(&start->run, NULL, run))
			continue;
		start->argument = argument;
		start->stack_bytes = stack_bytes_of(attributes);
		code = create(thread, attributes, start_thread, start);
		if (code)
			store(&start->run, NULL);
		return code;
	}
	return create(thread, attributes, run, argument);
}
