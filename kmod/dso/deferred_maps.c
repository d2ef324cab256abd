// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Mappings that the worker lists. It only ever tries the mmap lock, because a
 * task can hold that for as long as it likes.
 */
#include "dso/deferred_maps.h"

#include <linux/delay.h>

#include "core/throttle.h"
#include "dso/vma.h"

/* Four times the usual vm.max_map_count; it bounds how long the lock is held. */
#define MAX_VMAS (1U << 18)
#define MAX_MAPPINGS 1024
#define PATIENCE (HZ / 4)
#define RETRY_US 100U
/* The pause doubles every few tries, or the worker could starve the holder. */
#define TRIES_PER_DOUBLING 4
#define MAX_DOUBLINGS 5U

u32 ehprof_deferred_maps_ask(struct ehprof_deferred_maps *maps,
			     struct task_struct *task, enum ehprof_isa isa,
			     u32 exec_id, bool dies)
{
	struct ehprof_maps_request *request, *place = NULL;
	u32 request_id;

	ehprof_assert(irqs_disabled());
	raw_spin_lock(&maps->lock);
	for (request = maps->requests;
	     request < maps->requests + EHPROF_MAPS_REQUESTS; request++) {
		if (request->mm == task->mm || (!request->mm && !place))
			place = request;
	}
	if (place && !place->mm) {
		mmgrab(task->mm);
		place->request_id = ++maps->last_request_id ?:
					    ++maps->last_request_id;
		place->owner = ehprof_owner_of(maps->dsos, task, isa);
		place->exec_id = exec_id;
		place->deadline = jiffies + PATIENCE;
		place->keeps_memory = false;
		/* Pairs with serve(), which looks without the lock. */
		smp_store_release(&place->mm, task->mm);
	}
	if (place && dies && !place->keeps_memory)
		place->keeps_memory = mmget_not_zero(task->mm);
	request_id = place ? place->request_id : 0;
	raw_spin_unlock(&maps->lock);
	ehprof_deferred_work_ask(maps->dsos->work, EHPROF_JOB_MAPS);
	return request_id;
}

/* @mm is locked, or NULL to report that there is nothing to be had. */
static void report(struct ehprof_dso_table *dsos, struct mm_struct *mm,
		   const struct ehprof_maps_request *request)
{
	struct ehprof_mapping_search found = {
		.dsos = dsos,
		.owner = request->owner,
		.room = mm ? MAX_MAPPINGS : 0,
		.budget = MAX_VMAS * EHPROF_LISTING_STEPS,
	};
	struct ehprof_mappings *record;
	u64 start_ns = ehprof_now_ns();
	u32 size;

	record = ehprof_ring_reserve(dsos->reports,
				     sizeof(*record) +
					     found.room * sizeof(*found.out));
	if (!record)
		return;
	found.out = (void *)(record + 1);
	if (mm)
		ehprof_vma_list(&found, mm);
	ehprof_throttle_charge_worker(start_ns);
	size = sizeof(*record) + found.count * sizeof(*found.out);
	*record = (struct ehprof_mappings){
		.record = { size, EHPROF_RECORD_MAPPINGS },
		.request_id = request->request_id,
		.nr_mappings = found.count,
		.time_ns = ehprof_now_ns(),
		.pid = request->owner.pid,
		.exec_id = request->exec_id,
	};
	if (ehprof_ring_commit(dsos->reports, size, false))
		wake_up_interruptible(&dsos->work->readers);
}

static void release(const struct ehprof_maps_request *request)
{
	if (request->keeps_memory)
		ehprof_deferred_work_mmput(request->mm);
	mmdrop(request->mm);
}

/* Returns false if the request has to wait. */
static bool serve(struct ehprof_deferred_maps *maps,
		  struct ehprof_maps_request *place)
{
	/* Pairs with ehprof_deferred_maps_ask(). */
	struct mm_struct *mm = smp_load_acquire(&place->mm);
	struct ehprof_maps_request request = { NULL };
	bool alive, locked, done;

	if (!mm)
		return true;
	alive = mmget_not_zero(mm);
	locked = alive && mmap_read_trylock(mm);
	done = locked || !alive || time_after(jiffies, place->deadline);
	if (done) {
		/*
		 * Free the request before reading the VMAs. A sample taken after
		 * this point gets a new request id, so every sample with this id
		 * was taken before the list of mappings was made.
		 */
		raw_spin_lock_irq(&maps->lock);
		request = *place;
		place->mm = NULL;
		raw_spin_unlock_irq(&maps->lock);
		report(maps->dsos, locked ? mm : NULL, &request);
	}
	if (locked)
		mmap_read_unlock(mm);
	if (alive)
		ehprof_deferred_work_mmput(mm);
	if (done)
		release(&request);
	return done;
}

void ehprof_deferred_maps_report(struct ehprof_deferred_maps *maps)
{
	unsigned int i, pause_us;
	bool done = true;

	for (i = 0; i < EHPROF_MAPS_REQUESTS; i++) {
		done &= serve(maps, &maps->requests[i]);
		cond_resched();
	}
	if (done) {
		maps->tries = 0;
		return;
	}
	pause_us = RETRY_US
		   << min(maps->tries++ / TRIES_PER_DOUBLING, MAX_DOUBLINGS);
	usleep_range(pause_us, 2 * pause_us);
	ehprof_deferred_work_ask(maps->dsos->work, EHPROF_JOB_MAPS);
}

void ehprof_deferred_maps_destroy(struct ehprof_deferred_maps *maps)
{
	unsigned int i;

	for (i = 0; i < EHPROF_MAPS_REQUESTS; i++)
		if (maps->requests[i].mm)
			release(&maps->requests[i]);
}
