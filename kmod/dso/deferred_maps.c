// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Mappings that the worker lists. It only ever tries the mmap lock, because a
 * task can hold that for as long as it likes.
 */
#include "dso/vma.h"

#include <linux/delay.h>

/* Four times the usual vm.max_map_count; it bounds how long the lock is held. */
#define MAX_VMAS (1U << 18)
#define MAX_MAPPINGS 1024
#define PATIENCE (HZ / 4)
#define RETRY_US 100U
/* The pause doubles every few tries, or the worker could starve the holder. */
#define TRIES_PER_DOUBLING 4
#define MAX_DOUBLINGS 5U

u32 ehprof_late_ask(struct ehprof_capture *capture, enum ehprof_isa isa)
{
	struct ehprof_late_request *request, *vacant = NULL;
	struct ehprof_late *late = &capture->late;
	struct ehprof_owner owner;
	u32 request_id = 0;

	raw_spin_lock(&late->lock);
	for (request = late->requests;
	     request < late->requests + EHPROF_LATE_REQUESTS; request++) {
		if (request->mm == current->mm)
			request_id = request->request_id;
		else if (!request->mm)
			vacant = request;
	}
	if (!request_id && vacant) {
		ehprof_owner_of_current(capture, isa, &owner);
		mmgrab(current->mm);
		request_id = ++late->last_request_id ?: ++late->last_request_id;
		vacant->request_id = request_id;
		vacant->pid = owner.pid;
		vacant->uid = owner.uid;
		vacant->gid = owner.gid;
		vacant->isa = isa;
		vacant->deadline = jiffies + PATIENCE;
		/* Pairs with serve(), which looks without the lock. */
		smp_store_release(&vacant->mm, current->mm);
	}
	raw_spin_unlock(&late->lock);
	ehprof_worker_ask(capture, EHPROF_JOB_LATE);
	return request_id;
}

/* @mm is locked, or NULL to report that there is nothing to be had. */
static void report(struct ehprof_capture *capture, struct mm_struct *mm,
		   const struct ehprof_late_request *request)
{
	struct ehprof_owner owner = { request->pid, request->uid, request->gid,
				      request->isa };
	unsigned int count = mm ? MAX_MAPPINGS : 0;
	struct ehprof_mappings *record;
	u64 start_ns = local_clock();
	u32 size;

	record = ehprof_ring_reserve(
		&capture->reports,
		sizeof(*record) + count * sizeof(struct ehprof_mapping));
	if (!record)
		return;
	if (mm)
		ehprof_mappings_list(capture, mm, &owner, MAX_VMAS,
				     (void *)(record + 1), &count);
	ehprof_pace_charge_worker(start_ns);
	size = sizeof(*record) + count * sizeof(struct ehprof_mapping);
	record->record.size = size;
	record->record.type = EHPROF_RECORD_MAPPINGS;
	record->record.flags = 0;
	record->request_id = request->request_id;
	record->nr_mappings = count;
	record->time_ns = ktime_get_mono_fast_ns();
	record->pid = request->pid;
	record->reserved = 0;
	if (ehprof_ring_commit(&capture->reports, size, false))
		wake_up_interruptible(&capture->readers);
}

/* Returns false if the request has to wait. */
static bool serve(struct ehprof_capture *capture,
		  struct ehprof_late_request *place)
{
	/* Pairs with ehprof_late_ask(). */
	struct mm_struct *mm = smp_load_acquire(&place->mm);
	struct ehprof_late_request request;
	bool alive, locked, done;

	if (!mm)
		return true;
	alive = mmget_not_zero(mm);
	locked = alive && mmap_read_trylock(mm);
	done = locked || !alive || time_after(jiffies, place->deadline);
	if (done) {
		/* Before the listing, which so is newer than all its samples. */
		raw_spin_lock_irq(&capture->late.lock);
		request = *place;
		place->mm = NULL;
		raw_spin_unlock_irq(&capture->late.lock);
		report(capture, locked ? mm : NULL, &request);
	}
	if (locked)
		mmap_read_unlock(mm);
	if (alive)
		ehprof_mmput(mm);
	if (done)
		mmdrop(mm);
	return done;
}

void ehprof_late_report(struct ehprof_capture *capture)
{
	unsigned int i, pause_us;
	bool done = true;

	for (i = 0; i < EHPROF_LATE_REQUESTS; i++) {
		done &= serve(capture, &capture->late.requests[i]);
		cond_resched();
	}
	if (done) {
		capture->late.tries = 0;
		return;
	}
	pause_us = RETRY_US << min(capture->late.tries++ / TRIES_PER_DOUBLING,
				   MAX_DOUBLINGS);
	usleep_range(pause_us, 2 * pause_us);
	ehprof_worker_ask(capture, EHPROF_JOB_LATE);
}

void ehprof_late_destroy(struct ehprof_late *late)
{
	unsigned int i;

	for (i = 0; i < EHPROF_LATE_REQUESTS; i++) {
		if (late->requests[i].mm)
			mmdrop(late->requests[i].mm);
		late->requests[i].mm = NULL;
	}
}
