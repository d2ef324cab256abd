// SPDX-License-Identifier: GPL-2.0-or-later
/* The descriptions of interpreters, and their frames in a sample. */
#include "events/event_control.h"

#include "arch/arch.h"
#include "unwind/interp_walk.h"

int ehprof_script_attach(struct ehprof_capture *cap,
			 const struct ehprof_script *script)
{
	struct ehprof_object *object;
	struct ehprof_script *copy;
	int err = -ENOENT;

	if (!ehprof_script_is_valid(script))
		return -EINVAL;
	ehprof_tables_make_room(cap, PAGE_SIZE);
	copy = ehprof_alloc(cap, sizeof(*copy));
	if (IS_ERR(copy))
		return PTR_ERR(copy);
	*copy = *script;

	object = ehprof_objects_lock(&cap->objects, script->id);
	if (object) {
		err = object->script ? -EEXIST : 0;
		if (!err) /* pairs with ehprof_script_add() */
			smp_store_release(&object->script, copy);
		mutex_unlock(&cap->objects.mutex);
	}
	if (err)
		ehprof_free(cap, copy, sizeof(*copy));
	return err;
}

void ehprof_script_drop(struct ehprof_capture *cap,
			struct ehprof_object *object)
{
	if (object->script)
		ehprof_free(cap, object->script, sizeof(*object->script));
	object->script = NULL;
}

void ehprof_script_add(struct ehprof_cpu *cpu, struct ehprof_draft *draft)
{
	struct ehprof_object *object = cpu->interpreter.object;
	/* Pairs with ehprof_script_attach(). */
	const struct ehprof_script *script = smp_load_acquire(&object->script);
	u32 size = min_t(u32, ehprof_ring_room(&cpu->ring),
			 draft->size + EHPROF_MAX_SCRIPT_WORDS * sizeof(u64));
	u8 *record;

	if (script->isa != cpu->walk.regs.isa || size < draft->size)
		return;
	record = ehprof_ring_reserve(&cpu->ring, size);
	if (!record)
		return;
	if (record != (u8 *)draft->sample)
		memmove(record, draft->sample, draft->size);
	draft->sample = (void *)record;
	draft->nr_script =
		ehprof_script_follow(&cpu->walk, script, &cpu->interpreter,
				     ehprof_arch_thread_pointer(script->isa),
				     (u64 *)(record + draft->size),
				     (size - draft->size) / sizeof(u64));
	draft->size += draft->nr_script * sizeof(u64);
}
