/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which profiles ehprof symbolize reads when it is given several, and where each goes. */
#ifndef EHPROF_CMD_SYMBOLIZE_BATCH_H
#define EHPROF_CMD_SYMBOLIZE_BATCH_H

#include "formats/profile_write.h"
#include "util/vec.h"

struct batch_item {
	char *input, *output;
};

struct symbolize_batch {
	VEC(struct batch_item) items;
	bool has_failed; /* to read a folder, which was reported */
};

/* Whether @output stands for a folder. @inputs ends with NULL. */
bool symbolize_batch_is_meant(char *const *inputs, const char *output);
/* Writes nothing. Fails if one profile would take the place of another. */
struct error *symbolize_batch_plan(struct symbolize_batch *batch,
				   char *const *inputs, const char *folder,
				   enum format format);
struct error *symbolize_batch_make_folders(const struct batch_item *item);
void symbolize_batch_free(struct symbolize_batch *batch);

#endif
