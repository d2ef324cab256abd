// SPDX-License-Identifier: GPL-2.0-or-later
/* The region's life in a process: the start, forks, unloaded code and the exit. */
#include "wrapped.h"

#include <dlfcn.h>
#include <link.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define PRCTL_SET_SECCOMP 22
#define PRCTL_SET_NO_NEW_PRIVS 38
#define MEMORY_DIVISOR 64
#define MOST_CHUNKS (sizeof(long) == 8 ? HEAP_MAX_CHUNKS : HEAP_MAX_CHUNKS / 4)
#define LARGEST_PAGE 65536UL
#define MAX_MAIN_STACK (64UL << 20)
#define CANCEL_DISABLE 1

/* glibc has the first, and musl the second. */
int __register_atfork(void (*before)(void), void (*parent)(void),
		      void (*child)(void), void *object) __attribute__((weak));
int pthread_atfork(void (*before)(void), void (*parent)(void),
		   void (*child)(void)) __attribute__((weak));
int pthread_setcancelstate(int state, int *old);
const char *gnu_get_libc_version(void) __attribute__((weak));

extern const char __start_ehprof_hooks[] __attribute__((visibility("hidden")));
extern const char __stop_ehprof_hooks[] __attribute__((visibility("hidden")));

struct process_state this_process;
static volatile struct heap_anchor anchor = { HEAP_MAGIC };
static size_t mapped_bytes;
static uint32_t region_flags, nr_forks;
static char start_name[16];
/* What the child of a fork needs of a region that it must not go on sharing. */
static struct heap_header *parent_region;

static const char *find_variable(const char *name_and_sign)
{
	const char *value = NULL;

	for (char **at = environ; at && *at && !value; at++)
		value = skip_prefix(*at, name_and_sign);
	return value;
}

/* A number of bytes, perhaps with K or M. Anything else gives the default. */
static uint32_t parse_rate(const char *text)
{
	uint64_t rate = parse_decimal(&text);
	char unit = (char)(*text | 0x20);

	if (rate > HEAP_MAX_RATE)
		return HEAP_MAX_RATE;
	rate <<= unit == 'k' ? 10 : unit == 'm' ? 20 : 0;
	return rate < HEAP_MAX_RATE ? (uint32_t)rate : HEAP_MAX_RATE;
}

/* Only pages that are touched take memory, but all of them count against limits. */
static uint32_t choose_nr_chunks(void)
{
	uint64_t limits[] = {
		(uint64_t)proc_number("/proc/meminfo", "MemTotal:") << 10,
		proc_limit(RLIMIT_AS), proc_limit(RLIMIT_DATA)
	};
	uint32_t count = MOST_CHUNKS;

	for (size_t i = 0; i < sizeof(limits) / sizeof(*limits); i++)
		while (limits[i] && count > HEAP_MIN_CHUNKS &&
		       (uint64_t)count * HEAP_CHUNK_BYTES >
			       limits[i] / MEMORY_DIVISOR)
			count /= 2;
	return count;
}

const void *object_segment_at(const struct dl_phdr_info *object,
			      uintptr_t address)
{
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD &&
		    address - object->dlpi_addr - segment->p_vaddr <
			    segment->p_memsz)
			return segment;
	}
	return NULL;
}

static int survey_object(struct dl_phdr_info *object, size_t size,
			 void *context)
{
	const ElfW(Phdr) *code =
		object_segment_at(object, (uintptr_t)next[NEXT_malloc]);

	if (code) {
		this_process.allocator.start =
			object->dlpi_addr + code->p_vaddr;
		this_process.allocator.end =
			this_process.allocator.start + code->p_memsz;
	}
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_TLS)
			this_process.tls_bytes +=
				segment->p_memsz + segment->p_align;
	}
	return 0;
}

bool allocator_is_glibc(void)
{
	return range_has(&this_process.allocator,
			 (uintptr_t)gnu_get_libc_version);
}

/* The kernel keeps other mappings further below the main stack than this. */
static void find_main_stack(void)
{
	uintptr_t top = getauxval(AT_RANDOM), here = (uintptr_t)&top;
	uint64_t limit = proc_limit(RLIMIT_STACK);

	/* Above the list of variables lies nothing that an unwinder needs. */
	if ((uintptr_t)environ > here && (uintptr_t)environ < top)
		top = (uintptr_t)environ + 2 * sizeof(long);
	limit = limit < MAX_MAIN_STACK ? limit : MAX_MAIN_STACK;
	if (top > limit && top - here < limit)
		this_thread.stack =
			(struct address_range){ top - (uintptr_t)limit, top };
}

static uint32_t own_pid(void)
{
	return this_process.is_sandboxed ? 0 : (uint32_t)syscall(SYS_getpid);
}

static void prepare_region(struct heap_header *header)
{
	header->hooks_start = (uintptr_t)__start_ehprof_hooks;
	header->hooks_end = (uintptr_t)__stop_ehprof_hooks;
	header->nr_chunks = this_process.nr_chunks;
	header->flags = region_flags;
	header->pid = own_pid();
	__builtin_memcpy(header->comm, start_name, sizeof(start_name));
	sampler_start_region(header);
	if (parent_region) {
		struct heap_map_list *list =
			region_list(parent_region, HEAP_LIST_START);
		size_t size = list->size % sizeof(list->text);

		__builtin_memcpy(region_list(header, HEAP_LIST_START), list,
				 offsetof(struct heap_map_list, text) + size);
	}
	header->magic = HEAP_MAGIC;
}

/* Returns NULL unless a reader has been sent it. */
static struct heap_header *make_shared_region(void)
{
	int connection = handover_connect(), file;
	struct heap_header *header = NULL;

	if (connection < 0)
		return NULL;
	file = handover_make_file(mapped_bytes);
	if (file >= 0)
		header = raw_map(NULL, mapped_bytes, MAP_SHARED, file);
	if (header) {
		prepare_region(header);
		header->flags |= HEAP_HANDED_OVER;
		header->lease.seconds = 1;
	}
	if (header && !handover_send(connection, file)) {
		syscall(SYS_munmap, header, mapped_bytes);
		header = NULL;
	}
	if (file >= 0)
		syscall(SYS_close, file);
	syscall(SYS_close, connection);
	return header;
}

static void make_region(void)
{
	struct heap_header *header;
	int cancel_state;
	bool is_shared;

	pthread_setcancelstate(CANCEL_DISABLE, &cancel_state);
	header = make_shared_region();
	pthread_setcancelstate(cancel_state, NULL);
	is_shared = header;
	if (!header) {
		header = raw_map(NULL, mapped_bytes,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
				 -1);
		/* A huge page would make the first sample cost megabytes. */
		if (header && !this_process.is_sandboxed)
			syscall(SYS_madvise, header, mapped_bytes,
				(long)MADV_NOHUGEPAGE);
		if (header)
			prepare_region(header);
	}
	this_process.region = header;
	this_process.owner = is_shared ? (long)own_pid() : 0;
	anchor.region = (uintptr_t)header;
}

/* The region of a child gets it too. */
static void set_region_flag(uint32_t flag)
{
	region_flags |= flag;
	this_process.region->flags |= flag;
}

/* A privileged program must not give its stack to whoever started it. */
void process_start(void)
{
	static bool has_started;
	const char *value;
	KEEP_ERRNO;

	/* The loader allocates before the C library is ready. */
	if (has_started || !environ)
		return;
	has_started = true;
	wrapped_resolve();
	if (getauxval(AT_SECURE))
		return;
	if ((value = find_variable(HEAP_RATE_VARIABLE "=")))
		this_process.rate = parse_rate(value);
	if ((value = find_variable(HEAP_READER_VARIABLE "=")))
		handover_configure(value);
	dl_iterate_phdr(survey_object, NULL);
	find_main_stack();
	proc_read_name(start_name);
	this_process.nr_chunks = choose_nr_chunks();
	mapped_bytes = heap_chunk_offset(this_process.nr_chunks,
					 this_process.nr_chunks);
	make_region();
	if (!this_process.region)
		return;
	proc_list_code(HEAP_LIST_START);
	if (!redirect_allocator())
		set_region_flag(HEAP_NOT_REDIRECTED);
	allocator_choose_fast_paths();
}

bool process_owns_region(void)
{
	return !this_process.owner || this_process.is_sandboxed ||
	       syscall(SYS_getpid) == this_process.owner;
}

/* Other libraries' handlers run before this one's in the child, and may free. */
static void before_fork(void)
{
	add(&nr_forks, 1);
	this_thread.is_forking = true;
}

static void after_fork(void)
{
	this_thread.is_forking = false;
}

/* A private region is the child's own copy, with the blocks that it inherits. */
static void after_fork_in_child(void)
{
	struct heap_header *header = this_process.region;
	KEEP_ERRNO;

	if (header && this_process.owner) {
		this_thread.remaining = HEAP_MAX_RATE;
		blocks_forget();
		mappings_forget();
		pool_forget();
		parent_region = header;
		make_region();
		syscall(SYS_munmap, header, mapped_bytes);
	} else if (header) {
		header->fork_serial = header->serial;
		header->weight = header->missed_frees = header->untracked = 0;
		header->pid = own_pid();
	}
	after_fork();
	/* Else each child would sample the very allocations that its parent does. */
	sampler_seed(nr_forks);
}

static __attribute__((constructor)) void library_start(void)
{
	void *(*program_malloc)(size_t);
	void (*program_free)(void *);
	size_t before;
	KEEP_ERRNO;

	process_start();
	allocator_detect_old_musl();
	cxx_resolve();
	program_malloc = find_symbol(RTLD_DEFAULT, "malloc");
	program_free = find_symbol(RTLD_DEFAULT, "free");
	dlerror();
	if (__register_atfork)
		__register_atfork(before_fork, after_fork, after_fork_in_child,
				  NULL);
	else
		pthread_atfork(before_fork, after_fork, after_fork_in_child);
	before = this_thread.remaining;
	this_thread.remaining = 2;
	program_free(program_malloc(1));
	if (this_thread.remaining == 2 && this_process.region)
		set_region_flag(HEAP_OWN_ALLOCATOR);
	this_thread.remaining = before;
}

static bool has_samples(void)
{
	return this_process.region && load(&this_process.region->serial);
}

/* The reader may not have seen all that has been loaded. */
static __attribute__((destructor)) void library_end(void)
{
	if (this_process.owner && has_samples())
		proc_list_code(HEAP_LIST_EXIT);
}

static int read_unloads(struct dl_phdr_info *info, size_t size, void *out)
{
	*(unsigned long long *)out = info->dlpi_subs;
	return 1;
}

/* Other code can take the addresses of this, which older samples must not get. */
EXPORT int dlclose(void *handle)
{
	static int (*real)(void *);
	unsigned long long before = 0, after = 0;
	int result;

	if (!load(&real))
		store(&real, find_symbol(NEXT_OBJECT, "dlclose"));
	if (has_samples())
		proc_list_code(HEAP_LIST_UNLOAD);
	add(&this_process.unloading, 1);
	dl_iterate_phdr(read_unloads, &before);
	result = real(handle);
	dl_iterate_phdr(read_unloads, &after);
	if (after != before && this_process.region)
		add(&this_process.region->epoch, 1);
	add(&this_process.unloading, -1U);
	return result;
}

/* A program makes one of these two calls before it has a filter. */
EXPORT int prctl(int option, ...)
{
	unsigned long words[4];
	va_list more;

	va_start(more, option);
	for (int i = 0; i < 4; i++)
		words[i] = va_arg(more, unsigned long);
	va_end(more);
	if (option == PRCTL_SET_SECCOMP || option == PRCTL_SET_NO_NEW_PRIVS) {
		process_start();
		store(&this_process.is_sandboxed, true);
	}
	return (int)syscall(SYS_prctl, (long)option, words[0], words[1],
			    words[2], words[3]);
}

/* The call would make all of the region resident, so most of that goes first. */
EXPORT int mlockall(int lock_flags)
{
	if (this_process.region && lock_flags & MCL_CURRENT) {
		size_t kept = (heap_chunk_offset(this_process.nr_chunks,
						 pool_shrink()) +
			       LARGEST_PAGE - 1) &
			      -LARGEST_PAGE;
		size_t before = load(&mapped_bytes);

		if (kept < before && replace(&mapped_bytes, before, kept))
			syscall(SYS_munmap, (char *)this_process.region + kept,
				before - kept);
	}
	return (int)syscall(SYS_mlockall, (long)lock_flags);
}
