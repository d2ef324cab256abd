// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes the callers and callees of one function. */
#include "formats/format_writers.h"

#include "formats/text_table.h"
#include "profile/stack_totals.h"
#include "util/text.h"

#define MAX_SUGGESTIONS 5

/* The calls on one side of the function, by the name at their other end. */
struct calls {
	struct totals totals; /* a row for each name, then one for no call */
	const struct stack **last_stack; /* in which each was counted */
};

static void calls_free(struct calls *calls)
{
	vec_free(&calls->totals.list);
	free(calls->last_stack);
}

static bool is_called(const struct name *name, const char *wanted)
{
	const char *mark = wanted + strnlen(name->text, strlen(wanted));

	return text_starts_with(wanted, name->text) &&
	       (name->kind == FRAME_KERNEL ?
			!strcmp(mark, " [k]") || !strcmp(mark, "_[k]") :
			!*mark);
}

static bool has_text(const struct name *name, const char *wanted)
{
	return !strcmp(name->text, wanted);
}

static bool has_part(const struct name *name, const char *wanted)
{
	return strstr(name->text, wanted);
}

/* The name as the table shows it wins; a part of one serves if no other has it. */
static struct error *find_function(const struct totals *all, const char *wanted,
				   const struct total **out)
{
	static bool (*const tests[])(const struct name *,
				     const char *) = { is_called, has_text,
						       has_part };
	AUTO_BUF struct buf names = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(tests) && !count; i++) {
		vec_for_each(row, &all->list) {
			if (!tests[i](row->name, wanted))
				continue;
			*out = row;
			if (tests[i] != has_part)
				return NULL;
			if (count++ >= MAX_SUGGESTIONS)
				continue;
			buf_add_text(&names, count > 1 ? ", '" : "'");
			text_report_add_name(&names, row->name);
			buf_add_char(&names, '\'');
		}
	}
	if (!count)
		return error_new("no function in the profile is called '%s'",
				 wanted);
	if (count > 1)
		return error_new(
			"'%s' is a part of %zu functions' names: give one, such as %s",
			wanted, count, names.data);
	return NULL;
}

static void calls_init(struct calls *calls, const struct frame_names *names,
		       const struct name *none)
{
	vec_for_each(name, &names->list)
		vec_push(&calls->totals.list, { name });
	vec_push(&calls->totals.list, { none });
	calls->last_stack =
		xcalloc(names->list.count + 1, sizeof(const struct stack *));
}

/* A call counts once in a stack, however deep the recursion. */
static void count_call(struct calls *calls, size_t name,
		       const struct stack *stack)
{
	if (calls->last_stack[name] == stack)
		return;
	calls->last_stack[name] = stack;
	calls->totals.list.items[name].total += stack->value;
	calls->totals.list.items[name].base_total += stack->base;
}

static void count_calls(const struct stack_totals *stacks,
			const struct stack *stack, size_t function,
			struct calls *callers, struct calls *callees)
{
	const struct name *names = stacks->names.list.items;
	size_t none = stacks->names.list.count;

	for (uint32_t i = 0; i < stack->depth; i++) {
		size_t caller = i ? FRAME_NAME(stack->frames[i - 1]) : none;
		size_t callee = i + 1 < stack->depth ?
					FRAME_NAME(stack->frames[i + 1]) :
					none;

		if (FRAME_NAME(stack->frames[i]) != function)
			continue;
		if (caller != function)
			count_call(callers,
				   i && names[caller].thread ? none : caller,
				   stack);
		if (callee != function)
			count_call(callees, callee, stack);
	}
}

static void add_calls(struct buf *out, const struct view *view,
		      struct totals *calls, const char *heading, int64_t whole,
		      size_t limit)
{
	size_t count = 0;

	vec_for_each(row, &calls->list) {
		row->base_total = view_scale_base(view, row->base_total);
		if (row->total || row->base_total)
			calls->list.items[count++] = *row;
	}
	calls->list.count = count;
	totals_sort(calls, BY_TOTAL);
	buf_printf(out, "\n    TOTAL %s  %s\n",
		   view->compared ? "    CHANGE" : "  SHARE", heading);
	for (size_t i = 0; i < text_table_rows(count, limit); i++) {
		const struct total *row = &calls->list.items[i];

		text_table_add_amount(out, view, row->total, row->base_total,
				      whole);
		text_table_add_function(out, row->name);
	}
	text_table_add_footer(out, count, limit, "rows");
}

struct error *call_report_write(const struct view *view, const char *name,
				size_t limit, struct buf *out)
{
	static const struct name root = { "[no caller]" }, self = { "[self]" };
	CLEANUP(calls_free)
	struct calls all = { 0 }, callers = { 0 }, callees = { 0 };
	AUTO_STACK_TOTALS struct stack_totals stacks;
	const struct total *function = NULL;

	stack_totals_init(&stacks, view);
	totals_init(&all.totals, view, &stacks.names);
	totals_sort(&all.totals, BY_TOTAL);
	TRY(find_function(&all.totals, name, &function));
	calls_init(&callers, &stacks.names, &root);
	calls_init(&callees, &stacks.names, &self);
	vec_for_each(stack, &stacks.list)
		count_calls(&stacks, stack,
			    (size_t)(function->name - stacks.names.list.items),
			    &callers, &callees);

	text_table_add_summary(out, view);
	buf_add_char(out, '\n');
	text_table_add_heading(out, view, "SELF");
	text_table_add_heading(out, view, "TOTAL");
	buf_add_text(out, " FUNCTION\n");
	text_table_add_sums(out, view, function, all.totals.sum);
	text_table_add_function(out, function->name);
	add_calls(out, view, &callers.totals, "CALLER", function->total, limit);
	add_calls(out, view, &callees.totals, "CALLEE", function->total, limit);
	return NULL;
}
