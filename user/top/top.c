// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs top: waits for a key or for new samples, and changes the state. */
#include "top/top.h"

#if WITH_NCURSES
#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "util/clock.h"

#define ESCAPE 0x1b
#define DELETE 0x7f
#define CONTROL(letter) ((letter)&0x1f)
#define ESCAPE_DELAY_MS 50
#define MAX_SEARCH 200

static const struct name *selected_name(const struct top *top)
{
	return top->rows.count ? top->rows.items[top->row]->name : NULL;
}

/* Keeps @selected under the cursor, if it is still there. */
static void list_rows(struct top *top, const struct name *selected)
{
	totals_sort(&top->totals, top->order);
	top->rows.count = top->row = 0;
	vec_for_each(row, &top->totals.list) {
		if (top->search.size && !top_matches(top, row->name))
			continue;
		if (selected && selected->kind == row->name->kind &&
		    !strcmp(selected->text, row->name->text))
			top->row = top->rows.count;
		vec_push(&top->rows, row);
	}
}

static void take_profile(struct top *top)
{
	/* A cursor that was never moved stays on the hottest function. */
	const struct name *selected = top->row ? selected_name(top) : NULL;
	AUTO_PROFILE struct profile *old_profile = top->profile;
	CLEANUP(flame_cursor_free) struct flame_cursor old = top->flame;

	top->profile = top_input_take(top->input);
	top->view = view_of(top->profile);
	flame_cursor_init(&top->flame, &top->view, &old);
	vec_free(&top->totals.list);
	totals_init(&top->totals, &top->view, &top->flame.stacks.names);
	list_rows(top, selected);
}

static void top_free(struct top *top)
{
	flame_cursor_free(&top->flame);
	vec_free(&top->totals.list);
	profile_free(top->profile);
	vec_free(&top->rows);
	buf_free(&top->search);
}

/* Gives the keys that terminals and habits spell in several ways one code. */
static int plain_key(int key, bool typing)
{
	static const int arrows[] = { KEY_LEFT, KEY_DOWN, KEY_UP, KEY_RIGHT };
	static const char letters[] = "hjkl";

	if (key == '\r' || key == '\n')
		return KEY_ENTER;
	if (key == DELETE || key == '\b')
		return KEY_BACKSPACE;
	for (size_t i = 0; !typing && i < ARRAY_SIZE(arrows); i++)
		if (key == letters[i])
			return arrows[i];
	return key;
}

/* How many rows a key moves down. */
static int rows_moved(int key)
{
	int page = MAX(LINES - TOP_MARGIN_ROWS - 1, 1);

	switch (key) {
	case KEY_UP:
		return -1;
	case KEY_DOWN:
		return 1;
	case KEY_PPAGE:
		return -page;
	case KEY_NPAGE:
		return page;
	case KEY_HOME:
		return -INT32_MAX;
	case KEY_END:
		return INT32_MAX;
	default:
		return 0;
	}
}

static void on_table_key(struct top *top, int key)
{
	int64_t row = (int64_t)top->row + rows_moved(key);

	if (!top->rows.count)
		return;
	top->row = (size_t)MAX(MIN(row, (int64_t)top->rows.count - 1), 0);
	if (key == KEY_ENTER) {
		flame_cursor_find(&top->flame, selected_name(top));
		top->page = PAGE_GRAPH;
	}
}

static void on_graph_key(struct flame_cursor *flame, int key)
{
	int rows = rows_moved(key);

	for (size_t was = 0; rows && was != flame->path.count;
	     rows += rows < 0 ? 1 : -1) {
		was = flame->path.count;
		if (rows < 0)
			flame_cursor_up(flame);
		else
			flame_cursor_down(flame);
	}
	if (key == KEY_LEFT || key == KEY_RIGHT)
		flame_cursor_sideways(flame, key == KEY_LEFT ? -1 : 1);
	else if (key == KEY_ENTER)
		flame->zoom = flame_cursor_selected(flame).depth;
	else if (key == KEY_BACKSPACE && flame->zoom)
		flame->zoom--;
}

static void on_search_key(struct top *top, int key)
{
	size_t size = top->search.size;

	if (key == KEY_ENTER || key == ESCAPE)
		top->typing = false;
	if (key == ESCAPE) {
		buf_truncate(&top->search, 0);
	} else if (key == KEY_BACKSPACE) {
		while (size && (top->search.data[--size] & 0xc0) == 0x80)
			;
		buf_truncate(&top->search, size);
	} else if (key >= ' ' && key <= 0xff && size < MAX_SEARCH) {
		buf_add_char(&top->search, (char)key);
	}
	list_rows(top, NULL);
}

static void on_key(struct top *top, int key)
{
	switch (key) {
	case '\t':
		top->page = top->page == PAGE_TABLE ? PAGE_GRAPH : PAGE_TABLE;
		break;
	case 's':
		top->order = top->order == BY_SELF ? BY_TOTAL : BY_SELF;
		list_rows(top, NULL);
		break;
	case '/':
		top->typing = true;
		buf_truncate(&top->search, 0);
		list_rows(top, NULL);
		break;
	case ESCAPE:
		if (top->page == PAGE_GRAPH && top->flame.zoom) {
			top->flame.zoom = 0;
			break;
		}
		buf_truncate(&top->search, 0);
		list_rows(top, selected_name(top));
		break;
	case ' ':
		top->paused = top->live && !top->paused;
		if (top->live && !top->paused)
			take_profile(top);
		break;
	case '?':
		top->helping = true;
		break;
	case CONTROL('L'):
		clear();
		break;
	default:
		if (top->page == PAGE_TABLE)
			on_table_key(top, key);
		else
			on_graph_key(&top->flame, key);
	}
}

/* Returns false to quit. */
static bool read_keys(struct top *top)
{
	for (int key; (key = getch()) != ERR;) {
		key = plain_key(key, top->typing);
		if (key == KEY_RESIZE)
			continue;
		if (top->typing)
			on_search_key(top, key);
		else if (key == 'q')
			return false;
		else if (top->helping)
			top->helping = false;
		else
			on_key(top, key);
	}
	return true;
}

static void run(struct top *top)
{
	struct pollfd terminal = { STDIN_FILENO, POLLIN };
	sigset_t resize, waiting;

	/* A change of size ends the wait, and so must not come just before it. */
	sigemptyset(&resize);
	sigaddset(&resize, SIGWINCH);
	pthread_sigmask(SIG_BLOCK, &resize, &waiting);
	while (!(terminal.revents & (POLLHUP | POLLERR | POLLNVAL)) &&
	       read_keys(top)) {
		struct timespec wait;
		int64_t wait_ns;

		if (top_input_update(top->input) && !top->paused)
			take_profile(top);
		top_draw(top);
		wait_ns = top_input_wait_ns(top->input);
		wait = clock_timespec((uint64_t)wait_ns);
		ppoll(&terminal, 1, wait_ns < 0 ? NULL : &wait, &waiting);
	}
	pthread_sigmask(SIG_SETMASK, &waiting, NULL);
}

struct error *top_run(struct top_input *input)
{
	CLEANUP(top_free) struct top top = { input };
	const char *terminal = getenv("TERM");
	SCREEN *screen;

	top.live = top_input_wait_ns(input) >= 0;
	take_profile(&top);
	TRY(stack_totals_check_drawable(&top.flame.stacks));

	setlocale(LC_CTYPE, "");
	screen = newterm(NULL, stdout, stdin);
	if (!screen)
		return error_new(
			"cannot use the terminal '%s': set TERM to one that this machine knows, such as xterm or vt100",
			terminal ? terminal : "");
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	top_draw_init_colours(&top);
	run(&top);
	endwin();
	delscreen(screen);
	return NULL;
}
#endif
