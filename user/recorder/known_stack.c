// SPDX-License-Identifier: GPL-2.0-or-later
/* The callers are known by their return addresses, as the reader may be stripped. */
#include "recorder/known_stack.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/overlay_copy.h"

#define NR_CALLERS 3
#define BUFFER_BYTES (256 << 10)
#define READS_PER_FAULT 16
#define SLEEP_US 1000
#define MAX_ORDER_SLEEPS 5000

#ifdef __clang__
#define OWN_FRAME __attribute__((noinline))
#else
#define OWN_FRAME __attribute__((noinline, noclone))
#endif

/* ARM's own tables hold only at calls, and strip takes .debug_frame away. */
#ifdef __arm__
__asm__(".cfi_sections .eh_frame");
#endif

/* Shared with the child. It sets @wanted back to @doing if it cannot obey. */
struct known_orders {
	volatile enum known_work wanted, doing;
	volatile int error;
};

static volatile uintptr_t returns[NR_CALLERS]; /* innermost first */
static struct known_orders *orders; /* NULL in the parent */
static char *buffer;
static int zero_fd;

/*
 * Leaves the kernel with the registers of another frame. Where a system call does
 * not save all of them, a stack that starts from those finds only zeros.
 */
static OWN_FRAME void fault_in_a_deeper_frame(void)
{
	volatile char zeros[512] = { 0 };

	madvise(buffer, 1, MADV_DONTNEED);
	*(volatile char *)buffer = zeros[0];
}

/* Returns 0 or an errno. */
static int prepare(enum known_work work)
{
	switch (work) {
	case KNOWN_WORK_READ:
		zero_fd = open("/dev/zero", O_RDONLY | O_CLOEXEC);
		return zero_fd < 0 ? errno : 0;
	case KNOWN_WORK_OVERLAY:
		return overlay_copy_enter();
	case KNOWN_WORK_SHELL:
		if (access("/bin/sh", X_OK))
			return errno;
		orders->doing = work;
		execl("/bin/sh", "sh", "-c", "while :; do :; done", NULL);
		_exit(1);
	default:
		return 0;
	}
}

static OWN_FRAME void known_inner(void)
{
	returns[0] = (uintptr_t)__builtin_return_address(0);
	while (orders) {
		enum known_work work = orders->wanted;

		if (work != orders->doing) {
			orders->error = prepare(work);
			if (orders->error)
				orders->wanted = orders->doing;
			else
				orders->doing = work;
		} else if (work == KNOWN_WORK_READ) {
			fault_in_a_deeper_frame();
			for (int i = 0; i < READS_PER_FAULT; i++)
				if (read(zero_fd, buffer, BUFFER_BYTES) < 0)
					break;
		} else if (work == KNOWN_WORK_SLEEP ||
			   work == KNOWN_WORK_NONE) {
			fault_in_a_deeper_frame();
			usleep(SLEEP_US);
		}
	}
}

static OWN_FRAME void known_middle(void)
{
	known_inner();
	returns[1] = (uintptr_t)__builtin_return_address(0);
}

static OWN_FRAME void known_outer(void)
{
	known_middle();
	returns[2] = (uintptr_t)__builtin_return_address(0);
}

/* With no @orders, this returns and leaves @returns filled in. */
static OWN_FRAME void known_outermost(void)
{
	known_outer();
	zero_fd = -1; /* which keeps the call from becoming a jump */
}

static void *map_memory(size_t size, int flags)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS,
		    -1, 0);
}

struct error *known_stack_start(struct known_stack *child)
{
	pid_t parent = getpid();

	known_outermost();
	child->orders = map_memory(sizeof(*child->orders), MAP_SHARED);
	child->pid = child->orders == MAP_FAILED ? -1 : fork();
	if (child->pid)
		return child->pid < 0 ?
			       error_from_errno("cannot start a process") :
			       NULL;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* With a real-time policy, it would never let its parent run again. */
	pthread_setschedparam(pthread_self(), SCHED_OTHER,
			      &(struct sched_param){ 0 });
	orders = child->orders;
	buffer = map_memory(BUFFER_BYTES, MAP_PRIVATE);
	if (buffer != MAP_FAILED && getppid() == parent)
		known_outermost();
	_exit(1);
}

struct error *known_stack_order(struct known_stack *child, enum known_work work)
{
	struct known_orders *shared = child->orders;

	shared->wanted = work;
	for (int i = 0; shared->doing != work; i++) {
		if (shared->wanted != work)
			return error_new("%s",
					 shared->error == ENODEV ?
						 "the driver is not loaded" :
						 strerror(shared->error));
		if (i == MAX_ORDER_SLEEPS)
			return error_new("the process does not run");
		usleep(SLEEP_US);
	}
	return NULL;
}

void known_stack_stop(struct known_stack *child)
{
	kill(child->pid, SIGKILL);
	waitpid(child->pid, NULL, 0);
	munmap(child->orders, sizeof(*child->orders));
}

/* A profile may move addresses, but keeps their distances. */
static bool callers_start_at(const struct profile *profile,
			     const uint32_t *frames)
{
	const struct profile_location *locations = profile->locations.items;

	for (size_t i = 1; i < NR_CALLERS; i++)
		if ((uintptr_t)(locations[frames[i]].address -
				locations[frames[0]].address) !=
		    returns[i] - returns[0])
			return false;
	return true;
}

bool known_stack_is_in(const struct profile *profile,
		       const struct profile_sample *sample)
{
	for (size_t at = 1; at + NR_CALLERS <= sample->nr_frames; at++)
		if (callers_start_at(profile, profile->frames.items +
						      sample->first_frame + at))
			return true;
	return false;
}
