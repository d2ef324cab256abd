// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * edge CHECK [MS]: misuses /dev/ehprof in one way. Prints the first wrong answer
 * and exits with 1.
 */
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

#include "capture.h"
#include "ehprof/regs.h"
#include "ehprof/threads.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define RACERS 4

static const unsigned int commands[] = {
	EHPROF_IOC_INFO,      EHPROF_IOC_KERNEL_NAME, EHPROF_IOC_CONFIGURE,
	EHPROF_IOC_START,     EHPROF_IOC_STOP,	      EHPROF_IOC_STATS,
	EHPROF_IOC_DESCRIBE,  EHPROF_IOC_OPEN,	      EHPROF_IOC_RELEASE,
	EHPROF_IOC_VERIFY,    EHPROF_IOC_UPLOAD,      EHPROF_IOC_ATTACH_INTERP,
	EHPROF_IOC_READ_VDSO, EHPROF_IOC_THREAD,      EHPROF_IOC_THREAD_STACK,
	EHPROF_IOC_TARGETS,   EHPROF_IOC_TAKE_WAIT,
};
/* The rest need a configured capture. */
#define NR_EARLY_COMMANDS 3

static uint8_t scratch[EHPROF_MAX_TABLE_BYTES + 8];
static long long end_ms;

static int started(struct ehprof_config config)
{
	int fd = configured(config);

	CHECK(!ioctl(fd, EHPROF_IOC_START, 0));
	return fd;
}

static void check_order(void)
{
	struct ehprof_config config = usual_config();
	int fd = open_device();

	for (size_t i = NR_EARLY_COMMANDS; i < COUNT(commands); i++)
		REFUSED(ENXIO, ioctl(fd, commands[i], scratch));
	CHECK(!map_ring(fd, 0));
	REFUSED(EINVAL, read(fd, scratch, 1));
	CHECK(!ioctl(fd, EHPROF_IOC_CONFIGURE, &config));
	REFUSED(EBUSY, ioctl(fd, EHPROF_IOC_CONFIGURE, &config));
	CHECK(!stop_and_balance(fd).taken);
	CHECK(!ioctl(fd, EHPROF_IOC_START, 0));
	REFUSED(EBUSY, ioctl(fd, EHPROF_IOC_START, 0));
	spin_for_samples(fd, 3);
	stop_and_balance(fd);
	CHECK(!ioctl(fd, EHPROF_IOC_START, 0));
	spin_for_samples(fd, 3);
}

static void check_sizes(void)
{
	int fd = configured(usual_config());

	for (size_t i = 0; i < COUNT(commands); i++) {
		for (int bit = 0; bit < 32; bit++) {
			/* The lowest bits lead to other requests. */
			if (bit >= 4)
				REFUSED(ENOTTY,
					ioctl(fd, commands[i] ^ 1U << bit,
					      scratch));
		}
		if (_IOC_SIZE(commands[i])) {
			REFUSED(EFAULT, ioctl(fd, commands[i], NULL));
			REFUSED(EFAULT, ioctl(fd, commands[i], -4096L));
		}
	}
	CHECK(!map_ring(fd, 100));
	for (size_t length = 4096; length < 1 << 20; length *= 2)
		CHECK(mmap(NULL, length, PROT_READ, MAP_SHARED, fd, 0) ==
		      MAP_FAILED);
	CHECK(mmap(NULL, ring_length(0), PROT_READ, MAP_PRIVATE, fd, 0) ==
	      MAP_FAILED);
	CHECK(mmap(NULL, ring_length(0), PROT_READ, MAP_SHARED, fd,
		   getpagesize()) == MAP_FAILED);
	CHECK(mremap(map_ring(fd, 0), ring_length(0), 1 << 20,
		     MREMAP_MAYMOVE) == MAP_FAILED);
}

#define BAD_CONFIG(code, ...) \
	REFUSED_WITH(code, EHPROF_IOC_CONFIGURE, config, __VA_ARGS__)
#define BAD_UPLOAD(code, ...) \
	REFUSED_WITH(code, EHPROF_IOC_UPLOAD, upload, __VA_ARGS__)

static void check_configs(void)
{
	struct ehprof_config config = usual_config();
	int fd = open_device();

	BAD_CONFIG(EPROTO, abi_version, EHPROF_ABI_VERSION + 1);
	BAD_CONFIG(EINVAL, event, EHPROF_NR_EVENTS);
	BAD_CONFIG(EINVAL, rate_hz, 0);
	BAD_CONFIG(EINVAL, rate_hz, EHPROF_MAX_RATE_HZ + 1);
	BAD_CONFIG(EINVAL, target, EHPROF_NR_TARGETS);
	BAD_CONFIG(EINVAL, target, EHPROF_TARGET_MACHINE);
	BAD_CONFIG(ESRCH, pid, 0);
	BAD_CONFIG(ESRCH, pid, UINT32_MAX);
	BAD_CONFIG(EINVAL, ring_bytes, EHPROF_MIN_RING_BYTES / 2);
	BAD_CONFIG(EINVAL, ring_bytes, EHPROF_MIN_RING_BYTES + 8);
	BAD_CONFIG(EINVAL, ring_bytes, EHPROF_MAX_RING_BYTES * 2);
	BAD_CONFIG(EINVAL, memory_bytes, EHPROF_MAX_MEMORY + 1);
	for (uint32_t bytes = 0; bytes < 1 << 19; bytes += 1 << 16)
		BAD_CONFIG(ENOSPC, memory_bytes, bytes);
	BAD_CONFIG(EINVAL, max_overhead_percent, 0);
	BAD_CONFIG(EINVAL, max_overhead_percent, 51);
	BAD_CONFIG(EINVAL, reserved[5], 1);
	BAD_CONFIG(EINVAL, flags, 4);

	/* No refusal has left anything behind, and the mask of CPUs holds. */
	memset(config.cpus, 0, sizeof(config.cpus));
	config.cpus[0] = 1;
	CHECK(!ioctl(fd, EHPROF_IOC_CONFIGURE, &config));
	CHECK(map_ring(fd, 0)->nr_rings == 2 && !map_ring(fd, 1)->cpu);
}

static void check_limits(void)
{
	struct ehprof_config config = usual_config();
	int fd = open_device(), last = configured(config);

	BAD_CONFIG(EDQUOT, rate_hz, EHPROF_MAX_RATE_HZ - config.rate_hz + 1);
	for (int i = 1; i < EHPROF_MAX_CAPTURES; i++)
		last = configured(config);
	BAD_CONFIG(EUSERS, rate_hz, 1);
	close(last);
	CHECK(!ioctl(fd, EHPROF_IOC_CONFIGURE, &config));
}

static void check_unknown_id(int fd, uint32_t id)
{
	struct ehprof_upload upload = { .id = id, .end = 1 };
	struct ehprof_interp_layout script = { .id = id,
					       .isa = EHPROF_ISA_ARM };
	struct ehprof_dso_info info = { .id = id };
	struct ehprof_dso_fd opened = { id };
	struct ehprof_vdso_part part = { id };

	REFUSED(ENOENT, ioctl(fd, EHPROF_IOC_DESCRIBE, &info));
	REFUSED(ENOENT, ioctl(fd, EHPROF_IOC_OPEN, (unsigned long)id));
	REFUSED(ENOENT, ioctl(fd, EHPROF_IOC_RELEASE, (unsigned long)id));
	REFUSED(ENOENT, ioctl(fd, EHPROF_IOC_VERIFY, &opened));
	REFUSED(ENOENT, ioctl(fd, EHPROF_IOC_READ_VDSO, &part));
	REFUSED(ENOENT, ioctl(fd, EHPROF_IOC_UPLOAD, &upload));
	REFUSED(ENOENT, ioctl(fd, EHPROF_IOC_ATTACH_INTERP, &script));
}

static void check_ids(void)
{
	int fd = started(usual_config()), file;
	uint32_t id = own_object(fd);
	struct ehprof_dso_fd opened = { id };
	struct ehprof_vdso_part part = { id };

	file = ioctl(fd, EHPROF_IOC_OPEN, (unsigned long)id);
	CHECK(file >= 0 && (fcntl(file, F_GETFL) & O_ACCMODE) == O_RDONLY);
	REFUSED(EINVAL, ioctl(fd, EHPROF_IOC_READ_VDSO, &part));
	REFUSED_WITH(EINVAL, EHPROF_IOC_READ_VDSO, part, offset, 1U << 31);
	REFUSED_WITH(EBADF, EHPROF_IOC_VERIFY, opened, fd, UINT32_MAX);
	REFUSED_WITH(ESTALE, EHPROF_IOC_VERIFY, opened, fd, (uint32_t)fd);
	check_unknown_id(fd, 0);
	check_unknown_id(fd, id + EHPROF_MAX_DSOS);
	check_unknown_id(fd, id | 1U << 23);
	check_unknown_id(fd, UINT32_MAX);
	CHECK(!ioctl(fd, EHPROF_IOC_RELEASE, (unsigned long)id));
	check_unknown_id(fd, id);
}

static void check_uploads(void)
{
	static const int32_t unsorted[] = { 8, 0, 4, 0 };
	int fd = started(usual_config());
	struct ehprof_upload upload = {
		.id = own_object(fd),
		.nr_entries = 2,
		.end = 4096,
		.index_address = (uintptr_t)scratch,
		.bytes_address = (uintptr_t)scratch,
		.size = EHPROF_MAX_TABLE_BYTES - 16,
	};

	BAD_UPLOAD(EINVAL, nr_entries, 1U << 29);
	BAD_UPLOAD(EINVAL, size, EHPROF_MAX_TABLE_BYTES);
	BAD_UPLOAD(EINVAL, size, 0);
	BAD_UPLOAD(EINVAL, start, 4096);
	BAD_UPLOAD(EINVAL, end, 1ULL << 32);
	BAD_UPLOAD(EINVAL, reserved, 1);
	BAD_UPLOAD(EINVAL, index_address, (uintptr_t)unsorted);
	BAD_UPLOAD(EFAULT, index_address, 0);
	BAD_UPLOAD(EFAULT, bytes_address, UINT64_MAX - 4095);

	/* Twice the cap on memory, so the oldest must go. */
	for (int i = 0; i < 8; i++) {
		CHECK(!ioctl(fd, EHPROF_IOC_UPLOAD, &upload));
		upload.start = upload.end;
		upload.end += 4096;
	}
	BAD_UPLOAD(EEXIST, start, upload.start - 1);
	CHECK(stats_of(fd).tables_evicted);
	CHECK(stats_of(fd).peak_memory_bytes <= usual_config().memory_bytes);
}

static bool is_zero(const void *bytes, size_t size)
{
	return !memcmp(bytes, scratch, size);
}

#define PADDED(text) is_zero(strchr(text, 0), sizeof(text) - strlen(text))

static void check_padding(void)
{
	int fd = configured(usual_config());
	struct ehprof_ring_header *ring = map_ring(fd, 1);
	struct ehprof_stats stats = stats_of(fd);
	struct ehprof_dso_info object;
	struct ehprof_kernel_name name;
	struct ehprof_info info;

	CHECK(is_zero(&ring->nr_rings, ring_length(1) - 8));
	CHECK(is_zero(stats.reserved, sizeof(stats.reserved)));
	CHECK(is_zero(stats.drops, sizeof(stats.drops)));
	memset(&info, 0xaa, sizeof(info));
	CHECK(!ioctl(fd, EHPROF_IOC_INFO, &info) && PADDED(info.version));
	memset(&name, 0xaa, sizeof(name));
	CHECK(!ioctl(fd, EHPROF_IOC_KERNEL_NAME, &name) && !name.name[0] &&
	      PADDED(name.name));
	CHECK(!ioctl(fd, EHPROF_IOC_START, 0));
	memset(&object, 0xaa, sizeof(object));
	object.id = own_object(fd);
	CHECK(!ioctl(fd, EHPROF_IOC_DESCRIBE, &object) && PADDED(object.path));
}

static void scribble(struct ehprof_ring_header *ring, unsigned int index,
		     unsigned int *seed)
{
	uint32_t head = ring->head, *words = (uint32_t *)ring;

	for (int i = 0; i < 64; i++)
		words[1 + (size_t)rand_r(seed) % (ring_length(index) / 4 - 1)] =
			(uint32_t)rand_r(seed);
	/* Near enough to be believed, at times. */
	ring->tail = head + 64 -
		     (uint32_t)rand_r(seed) % (2 * EHPROF_MIN_RING_BYTES);
}

static void check_garbage(void)
{
	int fd = started(usual_config());
	struct ehprof_ring_header *rings[3] = { map_ring(fd, 0),
						map_ring(fd, 1),
						map_ring(fd, 2) };
	unsigned int seed = 1;
	struct ehprof_stats stats;

	do {
		for (unsigned int i = 0; i < 3 && rings[i]; i++)
			scribble(rings[i], i, &seed);
		stats = stats_of(fd);
		CHECK(now_ms() < end_ms + PATIENCE_MS);
	} while (now_ms() < end_ms || stats.written < 20 ||
		 !stats.drops[EHPROF_DROP_RING_FULL]);
	stop_and_balance(fd);
}

/* Any request, with an id and a range that are likely to be real. */
static void ask_at_random(int fd, unsigned int *seed)
{
	unsigned int command = commands[(size_t)rand_r(seed) % COUNT(commands)];
	uint32_t id = EHPROF_MAX_DSOS + (uint32_t)rand_r(seed) % 16;
	uint64_t start = (uint64_t)rand_r(seed) % 64 << 12;
	union {
		struct ehprof_config config;
		struct ehprof_dso_info object;
		struct ehprof_upload upload;
		struct ehprof_interp_layout script;
		struct ehprof_vdso_part part;
		struct ehprof_kernel_name name;
		struct ehprof_thread_stack stack;
		struct ehprof_targets targets;
	} request = { .object.id = id };
	int result;

	if (command == EHPROF_IOC_CONFIGURE)
		request.config = usual_config();
	else if (command == EHPROF_IOC_TAKE_WAIT)
		request.object.id = (uint32_t)getpid();
	else if (command == EHPROF_IOC_THREAD ||
		 command == EHPROF_IOC_THREAD_STACK)
		request.stack.thread = (struct ehprof_thread){
			.sample.tid = (uint32_t)getpid() + id % 8,
			.mappings_isa = (uint32_t)rand_r(seed) % EHPROF_NR_ISAS
		};
	else if (command == EHPROF_IOC_ATTACH_INTERP)
		request.script.isa = EHPROF_ISA_ARM;
	else if (command == EHPROF_IOC_UPLOAD)
		request.upload =
			(struct ehprof_upload){ id,
						1,
						start,
						start + 4096,
						(uintptr_t)scratch,
						(uintptr_t)scratch,
						1U << rand_r(seed) % 19 };
	/* A stop waits for a grace period, and a release ends the fun. */
	if ((command == EHPROF_IOC_STOP || command == EHPROF_IOC_RELEASE) &&
	    rand_r(seed) % 8)
		return;
	result = ioctl(fd, command,
		       _IOC_SIZE(command) ? (unsigned long)&request : id);
	if (command == EHPROF_IOC_OPEN && result >= 0)
		close(result);
}

static void *race(void *context)
{
	unsigned int seed = (unsigned int)gettid();
	int fd = *(int *)context;

	do {
		unsigned int index = (unsigned int)rand_r(&seed) % 4;
		struct ehprof_ring_header *ring = map_ring(fd, index);

		for (int i = 0; i < 16; i++)
			ask_at_random(fd, &seed);
		if (ring) {
			ring->tail = ring->head;
			munmap(ring, ring_length(index));
		}
	} while (now_ms() < end_ms);
	return NULL;
}

static void check_race(void)
{
	struct ehprof_config config = usual_config();
	pthread_t threads[RACERS];
	int fd = open_device();

	for (int i = 0; i < RACERS; i++)
		CHECK(!pthread_create(&threads[i], NULL, race, &fd));
	for (int i = 0; i < RACERS; i++)
		pthread_join(threads[i], NULL);
	ioctl(fd, EHPROF_IOC_CONFIGURE, &config);
	stop_and_balance(fd);
}

/* Samples the machine with each software event at once, and never reads. */
static bool has_off_cpu(void)
{
	struct ehprof_info info;
	int fd = open_device();

	CHECK(!ioctl(fd, EHPROF_IOC_INFO, &info));
	close(fd);
	return info.features & EHPROF_FEATURE_OFF_CPU;
}

static void check_events(void)
{
	struct ehprof_config config = usual_config();
	int fds[EHPROF_EVENT_PAGE_FAULTS + 1];

	config.target = EHPROF_TARGET_MACHINE;
	config.pid = 0;
	config.ring_bytes = 1 << 19;
	config.rate_hz = 250;
	config.flags = EHPROF_CONFIG_CRASHES;
	for (uint32_t event = 0; event < COUNT(fds); event++) {
		/* A kernel with no tracepoints gets a second clock instead. */
		config.event = event == EHPROF_EVENT_OFF_CPU && !has_off_cpu() ?
				       EHPROF_EVENT_CPU_CLOCK :
				       event;
		fds[event] = started(config);
	}
	while (now_ms() < end_ms)
		usleep(1000);
	for (size_t i = 0; i < COUNT(fds); i++)
		stop_and_balance(fds[i]);
}

static int fail_nth;

/* Repeats @call, failing its first allocation, then its second, and so on. */
#define EACH_FAILING(call, undo)                                          \
	for (int nth = 1;; nth += 1 + nth / 16) {                         \
		char left[16] = "";                                       \
		int result;                                               \
                                                                          \
		dprintf(fail_nth, "%d", nth);                             \
		result = (call);                                          \
		CHECK(result >= 0 || errno == ENOMEM || errno == EFAULT); \
		refusals += result < 0;                                   \
		pread(fail_nth, left, sizeof(left) - 1, 0);               \
		dprintf(fail_nth, "0");                                   \
		if (result >= 0)                                          \
			undo;                                             \
		if (result >= 0 && left[0] && left[0] != '0')             \
			break;                                            \
	}

static int reopened(int fd)
{
	close(fd);
	return open_device();
}

static void check_allocations(void)
{
	struct ehprof_config config = usual_config();
	struct ehprof_upload upload = { .end = 1, .size = 8192 };
	struct ehprof_kernel_name name = { 0 };
	struct ehprof_thread_stack stack = { .thread.sample.tid = getpid() };
	struct ehprof_dso_info info;
	int fd = open_device(), refusals = 0;

	fail_nth = open("/proc/thread-self/fail-nth", O_RDWR);
	CHECK(fail_nth >= 0);
	EACH_FAILING(open(EHPROF_DEVICE_PATH, O_RDWR), close(result));
	EACH_FAILING(ioctl(fd, EHPROF_IOC_KERNEL_NAME, &name), (void)0);
	EACH_FAILING(ioctl(fd, EHPROF_IOC_CONFIGURE, &config),
		     fd = reopened(fd));
	CHECK(!ioctl(fd, EHPROF_IOC_CONFIGURE, &config));
	EACH_FAILING(map_ring(fd, 1) ? 0 : -1, (void)0);
	EACH_FAILING(ioctl(fd, EHPROF_IOC_START, 0), stop_and_balance(fd));
	CHECK(!ioctl(fd, EHPROF_IOC_START, 0));
	info.id = upload.id = own_object(fd);
	upload.bytes_address = (uintptr_t)scratch;
	EACH_FAILING(ioctl(fd, EHPROF_IOC_OPEN, (unsigned long)info.id),
		     close(result));
	EACH_FAILING(ioctl(fd, EHPROF_IOC_DESCRIBE, &info), (void)0);
	EACH_FAILING(ioctl(fd, EHPROF_IOC_THREAD_STACK, &stack), (void)0);
	EACH_FAILING(ioctl(fd, EHPROF_IOC_UPLOAD, &upload),
		     upload.start = upload.end++);
	stop_and_balance(fd);
	printf("%d refusals\n", refusals);
	CHECK(refusals > 20);
}

/* Even with the node's mode in their favour. */
static void check_strangers(void)
{
	CHECK(!seteuid(65534));
	REFUSED(EPERM, open(EHPROF_DEVICE_PATH, O_RDWR));
	CHECK(!seteuid(0));
	if (unshare(CLONE_NEWUSER))
		CHECK(errno == EINVAL);
	else
		REFUSED(EPERM, open(EHPROF_DEVICE_PATH, O_RDWR));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} checks[] = {
		{ "order", check_order },
		{ "sizes", check_sizes },
		{ "configs", check_configs },
		{ "limits", check_limits },
		{ "ids", check_ids },
		{ "uploads", check_uploads },
		{ "padding", check_padding },
		{ "garbage", check_garbage },
		{ "race", check_race },
		{ "events", check_events },
		{ "allocations", check_allocations },
		{ "strangers", check_strangers },
	};

	end_ms = now_ms() + (argc > 2 ? strtol(argv[2], NULL, 10) : 0);
	for (size_t i = 0; argc > 1 && i < COUNT(checks); i++) {
		if (!strcmp(argv[1], checks[i].name)) {
			checks[i].run();
			return 0;
		}
	}
	return 2;
}
