// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes folded text. */
#include "formats/format_writers.h"

#include <inttypes.h>

#include "profile/stack_totals.h"
#include "util/text.h"

/* Every line repeats its names, so a small profile can ask for a great deal. */
#define MAX_OUTPUT (sizeof(size_t) > 4 ? 4000U << 20 : 500U << 20)

uint32_t folded_value(const struct profile *profile)
{
	struct view view = view_of(profile);
	int samples = profile_find_type(profile, "samples");

	if (samples >= 0 && !strcmp(view_type(&view), "cpu"))
		return (uint32_t)samples;
	return view.value;
}

/* The format has no escapes, so what it would misread is replaced. */
static void add_name(struct buf *out, const struct name *name)
{
	size_t start = out->size;
	bool marked = text_ends_with(name->text, "_[k]") ||
		      text_ends_with(name->text, "_[i]");

	text_add_printable(out, name->text);
	for (size_t i = start; i < out->size; i++)
		if (out->data[i] == ';')
			out->data[i] = ':';
	if (marked) {
		out->data[out->size - 3] = '(';
		out->data[out->size - 1] = ')';
	}
}

static void add_count(struct buf *out, const struct view *view, int64_t value)
{
	char text[AMOUNT_SIZE];

	if (!strcmp(view_unit(view), UNIT_THOUSANDTHS))
		buf_printf(out, " %s", view_amount(view, value, text));
	else
		buf_printf(out, " %" PRId64, value);
}

static void add_frames(struct buf *out, const struct stack *stack,
		       const struct frame_names *names, const char *texts,
		       const size_t *starts)
{
	for (uint32_t i = 0; i < stack->depth; i++) {
		uint32_t name = FRAME_NAME(stack->frames[i]);
		const size_t *start = &starts[name];

		if (i)
			buf_add_char(out, ';');
		buf_add(out, texts + start[0], start[1] - start[0]);
		if (FRAME_INLINED(stack->frames[i]))
			buf_add_text(out, "_[i]");
		if (names->list.items[name].kind == FRAME_KERNEL)
			buf_add_text(out, "_[k]");
	}
}

struct error *folded_write(const struct view *view, struct buf *out)
{
	AUTO_BUF struct buf texts = { 0 };
	AUTO_FREE size_t *starts =
		NULL; /* of each name, and the end of the last */
	AUTO_STACK_TOTALS struct stack_totals stacks;
	const struct frame_names *names = &stacks.names;
	uint64_t size = 0;

	stack_totals_init(&stacks, view);
	starts = xcalloc(names->list.count + 1, sizeof(size_t));
	for (size_t i = 0; i < names->list.count; i++) {
		add_name(&texts, &names->list.items[i]);
		starts[i + 1] = texts.size;
	}
	vec_for_each(frame, &stacks.frames)
		size += starts[FRAME_NAME(*frame) + 1] -
			starts[FRAME_NAME(*frame)];
	if (size > MAX_OUTPUT)
		return error_new(
			"the folded text would pass the limit of %u MiB: filter the profile, or write pprof",
			MAX_OUTPUT >> 20);
	vec_for_each(stack, &stacks.list) {
		add_frames(out, stack, names, texts.data, starts);
		if (view->compared)
			add_count(out, view,
				  view_scale_base(view, stack->base));
		add_count(out, view, stack->value);
		buf_add_char(out, '\n');
	}
	return NULL;
}
