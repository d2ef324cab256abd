// SPDX-License-Identifier: GPL-2.0-or-later
/* A DSO's interpreter layout is set once, and lives as long as the DSO. */
#include "dso/interp_store.h"

#include "dso/cfi_store.h"
#include "unwind/interp_walk.h"

int ehprof_interp_store_attach(struct ehprof_dso_table *dsos,
			       const struct ehprof_interp_layout *layout)
{
	struct ehprof_dso *dso;
	struct ehprof_interp_layout *copy;
	int err = -ENOENT;

	if (!ehprof_interp_is_valid(layout))
		return -EINVAL;
	ehprof_cfi_store_make_room(dsos, PAGE_SIZE);
	copy = ehprof_mem_alloc(dsos->mem, sizeof(*copy));
	if (IS_ERR(copy))
		return PTR_ERR(copy);
	*copy = *layout;

	dso = ehprof_dso_table_lock(dsos, layout->id);
	if (dso) {
		err = dso->layout ? -EEXIST : 0;
		if (!err) /* pairs with add_interp_stack() */
			smp_store_release(&dso->layout, copy);
		mutex_unlock(&dsos->mutex);
	}
	if (err)
		ehprof_mem_free(dsos->mem, copy, sizeof(*copy));
	return err;
}

void ehprof_interp_store_drop(struct ehprof_dso_table *dsos,
			      struct ehprof_dso *dso)
{
	if (dso->layout)
		ehprof_mem_free(dsos->mem, dso->layout, sizeof(*dso->layout));
	dso->layout = NULL;
}
