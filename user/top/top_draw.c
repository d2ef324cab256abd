// SPDX-License-Identifier: GPL-2.0-or-later
/* Draws top's screen. Colour only repeats what the characters say. */
#if WITH_NCURSES
#include <curses.h>
#include <math.h>
#include <wchar.h>

#include "formats/format_writers.h"
#include "top/top.h"
#include "util/text.h"

enum pair {
	PAIR_USER = 1,
	PAIR_INLINED,
	PAIR_KERNEL,
	PAIR_JIT,
	PAIR_INTERP,
	PAIR_TRUNCATED,
	PAIR_NOTE,
	PAIR_MATCH,
	NR_PAIRS,
};

static const char *const help[] = {
	"Tab          switch between the table and the flame graph",
	"arrows, hjkl move; also PgUp, PgDn, Home and End",
	"Enter        table: find the function in the graph; graph: zoom in",
	"Backspace    zoom out one level",
	"Esc          reset the zoom, then the search",
	"/            search: filters the table, and marks the graph with *",
	"s            sort by self or by total",
	"Space        pause or resume a live view",
	"q            quit",
	"",
	"SELF is spent in the function itself; TOTAL adds what it called.",
	"[k] is a kernel function, and [i] an inlined one.",
};

void top_draw_init_colours(struct top *top)
{
	/* For terminals with 8 colours, and with 256. */
	static const short backgrounds[NR_PAIRS][2] = {
		[PAIR_USER] = { COLOR_YELLOW, 215 },
		[PAIR_INLINED] = { COLOR_YELLOW, 222 },
		[PAIR_KERNEL] = { COLOR_CYAN, 111 },
		[PAIR_JIT] = { COLOR_GREEN, 114 },
		[PAIR_INTERP] = { COLOR_GREEN, 79 },
		[PAIR_TRUNCATED] = { COLOR_RED, 210 },
		[PAIR_NOTE] = { COLOR_WHITE, 250 },
		[PAIR_MATCH] = { COLOR_MAGENTA, 213 },
	};
	const char *refusal = getenv("NO_COLOR");

	top->colour = !(refusal && *refusal) && has_colors() &&
		      start_color() == OK;
	if (!top->colour)
		return;
	use_default_colors();
	for (int pair = PAIR_USER; pair < NR_PAIRS; pair++)
		init_pair((short)pair, COLOR_BLACK,
			  backgrounds[pair][COLORS >= 256]);
}

/* Fills @width columns. A character that the locale cannot show becomes "?". */
static void put(int row, int column, int width, chtype look, const char *text)
{
	size_t size = strlen(text);

	attrset(look);
	move(row, column);
	while (size) {
		uint32_t character;
		size_t length = text_decode(text, size, &character);
		int cells = length ? wcwidth((wchar_t)character) : -1;

		if (MAX(cells, 1) > width)
			break;
		addnstr(cells > 0 ? text : "?", cells > 0 ? (int)length : 1);
		width -= MAX(cells, 1);
		text += MAX(length, 1);
		size -= MAX(length, 1);
	}
	while (width-- > 0)
		addch(' ');
}

static int body_rows(void)
{
	return MAX(LINES - TOP_MARGIN_ROWS, 2);
}

/* The first of @room rows that keeps @selected in sight, moving least. */
static size_t scroll_to(size_t first, size_t selected, int room)
{
	if (selected >= first + (size_t)room)
		return selected + 1 - (size_t)room;
	return MIN(first, selected);
}

static void add_share(struct buf *out, const struct top *top, int64_t value)
{
	char text[AMOUNT_SIZE];

	buf_printf(out, "%s (%.1f%%)", view_amount(&top->view, value, text),
		   percent_of(value, top->totals.sum));
}

static void draw_table(struct top *top, struct buf *status)
{
	int room = body_rows() - 1;
	AUTO_BUF struct buf line = { 0 };
	char text[AMOUNT_SIZE];

	buf_printf(&line, " %7s %7s %9s  FUNCTION",
		   top->order == BY_SELF ? "*SELF%" : "SELF%",
		   top->order == BY_TOTAL ? "*TOTAL%" : "TOTAL%",
		   top->order == BY_SELF ? "SELF" : "TOTAL");
	put(1, 0, COLS, A_BOLD, line.data);
	top->first_row = scroll_to(top->first_row, top->row, room);
	for (int i = 0; i < room && top->first_row + i < top->rows.count; i++) {
		const struct total *row = top->rows.items[top->first_row + i];
		bool selected = top->first_row + i == top->row;

		buf_truncate(&line, 0);
		buf_printf(&line, "%c%6.1f%% %6.1f%% %9s  ",
			   selected ? '>' : ' ',
			   percent_of(row->self, top->totals.sum),
			   percent_of(row->total, top->totals.sum),
			   view_amount(&top->view,
				       top->order == BY_SELF ? row->self :
							       row->total,
				       text));
		text_report_add_name(&line, row->name);
		put(2 + i, 0, COLS, selected ? A_REVERSE : A_NORMAL, line.data);
		if (selected)
			text_report_add_name(status, row->name);
	}
	if (!top->rows.count)
		buf_add_text(status, "No function matches.");
}

static enum pair pair_of(const struct top *top, struct box box)
{
	static const enum pair pairs[] = {
		[FRAME_NATIVE] = PAIR_USER, [FRAME_KERNEL] = PAIR_KERNEL,
		[FRAME_JIT] = PAIR_JIT,	    [FRAME_SCRIPT] = PAIR_INTERP,
		[FRAME_MARKER] = PAIR_NOTE,
	};
	const struct name *name = flame_cursor_name(&top->flame, box);

	if (box.depth && top_matches(top, name))
		return PAIR_MATCH;
	if (name_is_truncation(name))
		return PAIR_TRUNCATED;
	if (name->kind == FRAME_NATIVE &&
	    flame_cursor_is_inlined(&top->flame, box))
		return PAIR_INLINED;
	return pairs[name->kind];
}

static void add_box_name(struct buf *out, const struct flame_cursor *flame,
			 struct box box)
{
	text_report_add_name(out, flame_cursor_name(flame, box));
	if (flame_cursor_is_inlined(flame, box))
		buf_add_text(out, " [i]");
}

/* Where a stack starts on the screen, at the present zoom. */
static int column_of(const struct flame_cursor *flame, size_t stack)
{
	struct box zoomed = flame->path.items[flame->zoom];
	double offset =
		(double)(flame->before[stack] - flame->before[zoomed.first]);
	double share = offset / (double)flame_cursor_value(flame, zoomed);

	return (int)lround(fmax(0, fmin(1, share)) * COLS);
}

static void draw_box(const struct top *top, struct box box, bool selected)
{
	int left = MIN(column_of(&top->flame, box.first), COLS - 1);
	int width = MAX(column_of(&top->flame, box.last) - left, 1);
	enum pair pair = pair_of(top, box);
	chtype look = top->colour ? COLOR_PAIR(pair) : A_NORMAL;
	AUTO_BUF struct buf label = { 0 };

	if (box.depth < top->first_depth)
		return;
	buf_add_text(&label, selected ? ">" : pair == PAIR_MATCH ? "*" : "|");
	add_box_name(&label, &top->flame, box);
	/* Without a background, only this shows where the box ends. */
	if (!top->colour && !selected) {
		buf_add_char(&label, ' ');
		for (int i = 0; i < width; i++)
			buf_add_char(&label, '-');
	}
	put(1 + (int)(box.depth - top->first_depth), left, width,
	    selected ? A_REVERSE | A_BOLD : look, label.data);
}

static void draw_graph(struct top *top, struct buf *status)
{
	const struct flame_cursor *flame = &top->flame;
	struct box selected = flame_cursor_selected(flame), own = selected;
	AUTO_VEC VEC(struct box) pending = { 0 };
	int room = body_rows();

	/* A few rows of callees and one caller stay in sight. */
	top->first_depth = (uint32_t)scroll_to(
		MIN(top->first_depth, selected.depth - !!selected.depth),
		selected.depth + (size_t)room / 4, room);
	for (uint32_t depth = 0; depth < flame->zoom; depth++)
		draw_box(top, flame->path.items[depth], false);
	vec_push(&pending, flame->path.items[flame->zoom]);
	while (pending.count) {
		struct box box = pending.items[--pending.count], child;

		draw_box(top, box, false);
		if (box.depth + 1 >= top->first_depth + room)
			continue;
		for (size_t at = flame_cursor_first_deeper(flame, box);
		     at < box.last; at = child.last) {
			child = flame_cursor_child(flame, box, at);
			if (column_of(flame, child.last) > column_of(flame, at))
				vec_push(&pending, child);
		}
	}
	draw_box(top, selected, true);

	own.last = flame_cursor_first_deeper(flame, selected);
	add_share(status, top, flame_cursor_value(flame, selected));
	buf_add_text(status, ", self ");
	add_share(status, top, flame_cursor_value(flame, own));
	buf_add_text(status, "  ");
	add_box_name(status, flame, selected);
}

static void draw_title(const struct top *top)
{
	AUTO_BUF struct buf line = { 0 };
	char text[AMOUNT_SIZE];

	buf_add_text(&line, top->paused ? " PAUSED  " : " ehprof  ");
	top_input_add_title(top->input, &line);
	if (top->profile->nr_types) {
		buf_printf(&line, ": %s ",
			   view_amount(&top->view, top->totals.sum, text));
		text_add_printable(&line, view_type(&top->view));
	}
	put(0, 0, COLS, A_REVERSE, line.data);
}

static void draw_keys(const struct top *top)
{
	AUTO_BUF struct buf line = { 0 };

	if (top->typing || top->search.size) {
		buf_add_char(&line, '/');
		text_add_printable(&line, buf_text(&top->search));
		buf_add_text(&line,
			     top->typing ? "_  Enter done  Esc cancel" : "  ");
	}
	if (!top->typing)
		buf_printf(&line, "%s  / search%s  ? help  q quit",
			   top->page == PAGE_TABLE ?
				   "Tab graph  Enter find  s sort" :
				   "Tab table  Enter zoom  Esc reset",
			   top->live ? "  Space pause" : "");
	put(LINES - 1, 0, COLS, A_REVERSE, buf_text(&line));
}

void top_draw(struct top *top)
{
	AUTO_BUF struct buf status = { 0 };

	erase();
	if (top->helping) {
		for (int i = 0;
		     i < (int)ARRAY_SIZE(help) && i < body_rows() - 1; i++)
			put(2 + i, 1, COLS - 1, A_NORMAL, help[i]);
		buf_add_text(&status, "Press any key.");
	} else if (!top->totals.sum) {
		buf_add_text(&status, top->live ? "Waiting for samples." :
						  "No samples.");
	} else if (top->page == PAGE_TABLE) {
		draw_table(top, &status);
	} else {
		draw_graph(top, &status);
	}
	put(MAX(LINES - 2, 0), 0, COLS, A_BOLD, buf_text(&status));
	draw_keys(top);
	draw_title(top);
	refresh();
}
#endif
