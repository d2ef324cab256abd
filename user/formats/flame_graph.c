// SPDX-License-Identifier: GPL-2.0-or-later
/* Puts a profile, as JSON, into the page in assets/. */
#include "formats/format_writers.h"

#include "profile/stack_totals.h"
#include "util/text.h"

extern const char asset_flame_html[], asset_flame_css[];
extern const char asset_flame_model_js[], asset_flame_view_js[];

/* The keys of KINDS in flame-view.js. */
static char kind_letter(const struct name *name)
{
	static const char letters[] = {
		[FRAME_NATIVE] = 'n', [FRAME_KERNEL] = 'k', [FRAME_JIT] = 'j',
		[FRAME_SCRIPT] = 's', [FRAME_MARKER] = 'm',
	};

	if (name->thread)
		return 'c';
	if (name_is_truncation(name))
		return 't';
	return letters[name->kind];
}

/* There are millions of these, and printf would take most of the time. */
static void add_number(struct buf *out, uint64_t number)
{
	char text[24], *start = text + sizeof(text);

	*--start = ',';
	do
		*--start = (char)('0' + number % 10);
	while (number /= 10);
	buf_add(out, start, (size_t)(text + sizeof(text) - start));
}

static void close_list(struct buf *out)
{
	if (out->data[out->size - 1] == ',')
		buf_truncate(out, out->size - 1);
	buf_add_char(out, ']');
}

static void add_field(struct buf *out, const char *key, const char *text)
{
	buf_printf(out, "\"%s\":", key);
	text_add_json(out, text);
	buf_add_char(out, ',');
}

static void add_names(struct buf *out, const struct frame_names *names)
{
	AUTO_BUF struct buf kinds = { 0 };

	buf_add_text(out, "\"names\":[");
	vec_for_each(name, &names->list) {
		AUTO_FREE char *text = text_printable(name->text);

		text_add_json(out, text);
		buf_add_char(out, ',');
		buf_add_char(&kinds, kind_letter(name));
	}
	close_list(out);
	buf_add_char(out, ',');
	add_field(out, "kinds", buf_text(&kinds));
}

/* The layout is described in flame-model.js. */
static void add_stacks(struct buf *out, const struct stack_totals *stacks,
		       bool compared)
{
	size_t nr_frames = 0;

	buf_add_text(out, "\"stacks\":[");
	vec_for_each(stack, &stacks->list) {
		uint32_t shared = stack == stacks->list.items ?
					  0 :
					  stack_shared(stack - 1, stack);

		add_number(out, shared);
		add_number(out, stack->depth - shared);
		for (uint32_t i = shared; i < stack->depth; i++)
			add_number(out, stack->frames[i]);
		add_number(out, (uint64_t)stack->value);
		if (compared)
			add_number(out, (uint64_t)stack->base);
		nr_frames += stack->depth;
	}
	close_list(out);
	buf_printf(out, ",\"stackCount\":%zu,\"frameCount\":%zu",
		   stacks->list.count, nr_frames);
}

static void add_profile(struct buf *out, const struct view *view,
			const struct stack_totals *stacks)
{
	AUTO_BUF struct buf summary = { 0 };

	view_describe(view, &summary);
	buf_add_char(out, '{');
	add_field(out, "title", view->title ? view->title : "ehprof");
	add_field(out, "summary", buf_text(&summary));
	add_field(out, "type", view_type(view));
	add_field(out, "unit", view_unit(view));
	buf_printf(out, "\"compared\":%s,\"baseScale\":%.17g,",
		   view->compared ? "true" : "false", view->base_scale);
	add_names(out, &stacks->names);
	add_stacks(out, stacks, view->compared);
	buf_add_char(out, '}');
}

/* Adds the page up to @mark, and returns what follows that. */
static const char *add_until(struct buf *out, const char *page,
			     const char *mark)
{
	const char *at = strstr(page, mark);

	buf_add(out, page, (size_t)(at - page));
	return at + strlen(mark);
}

struct error *flame_graph_write(const struct view *view, struct buf *out)
{
	const char *page = asset_flame_html;
	AUTO_STACK_TOTALS struct stack_totals stacks;

	stack_totals_init(&stacks, view);
	TRY(stack_totals_check_drawable(&stacks));
	page = add_until(out, page, "@STYLE@");
	buf_add_text(out, asset_flame_css);
	page = add_until(out, page, "@PROFILE@");
	add_profile(out, view, &stacks);
	page = add_until(out, page, "@MODEL@");
	buf_add_text(out, asset_flame_model_js);
	page = add_until(out, page, "@VIEW@");
	buf_add_text(out, asset_flame_view_js);
	buf_add_text(out, page);
	return NULL;
}
