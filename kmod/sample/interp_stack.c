// SPDX-License-Identifier: GPL-2.0-or-later
/* The descriptions of interpreters, and their frames in a sample. */
#include "events/event_control.h"

#include "arch/arch.h"
#include "unwind/interp_walk.h"

int ehprof_interp_attach(struct ehprof_capture *capture,
			 const struct ehprof_interp_layout *script)
{
	struct ehprof_dso *object;
	struct ehprof_interp_layout *copy;
	int err = -ENOENT;

	if (!ehprof_interp_is_valid(script))
		return -EINVAL;
	ehprof_tables_make_room(capture, PAGE_SIZE);
	copy = ehprof_alloc(capture, sizeof(*copy));
	if (IS_ERR(copy))
		return PTR_ERR(copy);
	*copy = *script;

	object = ehprof_dso_table_lock(&capture->objects, script->id);
	if (object) {
		err = object->script ? -EEXIST : 0;
		if (!err) /* pairs with ehprof_interp_add() */
			smp_store_release(&object->script, copy);
		mutex_unlock(&capture->objects.mutex);
	}
	if (err)
		ehprof_free(capture, copy, sizeof(*copy));
	return err;
}

void ehprof_interp_drop(struct ehprof_capture *capture,
			struct ehprof_dso *object)
{
	if (object->script)
		ehprof_free(capture, object->script, sizeof(*object->script));
	object->script = NULL;
}

void ehprof_interp_add(struct ehprof_cpu *cpu, struct ehprof_draft *draft)
{
	struct ehprof_dso *object = cpu->interpreter.dso;
	/* Pairs with ehprof_interp_attach(). */
	const struct ehprof_interp_layout *script =
		smp_load_acquire(&object->script);
	u32 size = min_t(u32, ehprof_ring_room(&cpu->ring),
			 draft->size + EHPROF_MAX_INTERP_WORDS * sizeof(u64));
	u8 *record;

	if (script->isa != cpu->walk.regs.isa || size < draft->size)
		return;
	record = ehprof_ring_reserve(&cpu->ring, size);
	if (!record)
		return;
	if (record != (u8 *)draft->sample)
		memmove(record, draft->sample, draft->size);
	draft->sample = (void *)record;
	draft->nr_interp =
		ehprof_interp_follow(&cpu->walk, script, &cpu->interpreter,
				     ehprof_arch_thread_pointer(script->isa),
				     (u64 *)(record + draft->size),
				     (size - draft->size) / sizeof(u64));
	draft->size += draft->nr_interp * sizeof(u64);
}
