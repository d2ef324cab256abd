// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a crash report's stack back into a profile, so that it can be named. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "formats/crash_report.h"
#include "util/file.h"
#include "util/text.h"

#define MAX_REPORT_BYTES (4 << 20)
#define MAX_FRAMES 16384
#define MAX_BINARIES 2048
/* Room for the title in UTF-16, after a mark and some empty lines. */
#define DETECT_BYTES 128
#define INLINED "inlined in "

struct reader {
	struct profile *profile;
	VEC(char *) lines; /* without the blanks at their ends */
	VEC(const char *) tags; /* of mapping 1 and on */
	VEC(uint32_t) mappings, frames;
};

static void reader_free(struct reader *self)
{
	vec_free(&self->lines);
	vec_free(&self->tags);
	vec_free(&self->mappings);
	vec_free(&self->frames);
}

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, " \t\n");
}

bool crash_report_detect(const char *path)
{
	AUTO_BUF struct buf start = { 0 };
	AUTO_CLOSE int fd = -1;
	struct stat status;
	ssize_t size;

	/* A pipe can be read only once. */
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	fd = open(path, O_RDONLY | O_CLOEXEC);
	size = read(fd, buf_reserve(&start, DETECT_BYTES), DETECT_BYTES);
	buf_commit(&start, (size_t)MAX(size, 0));
	text_normalize(&start);
	return text_starts_with(skip_blanks(buf_text(&start)),
				CRASH_REPORT_TITLE);
}

static void split_lines(struct reader *self, char *text)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		char *end = line + strlen(line);

		while (end > line && strchr(" \t", end[-1]))
			*--end = '\0';
		vec_push(&self->lines, line + strspn(line, " \t"));
	}
}

static size_t find_line(const struct reader *self, size_t from,
			const char *start)
{
	while (from < self->lines.count &&
	       !text_starts_with(self->lines.items[from], start))
		from++;
	return from;
}

static char *take_word(char **rest)
{
	char *word = strsep(rest, " \t");

	if (*rest)
		*rest += strspn(*rest, " \t");
	return word;
}

static bool take_number(char **rest, const char *before, int base,
			uint64_t *number)
{
	char *digits = *rest + strlen(before);

	if (!text_starts_with(*rest, before))
		return false;
	*number = strtoull(digits, rest, base);
	return *rest != digits;
}

static bool read_binary(struct reader *self, char *line)
{
	struct profile_mapping mapping = { .limit = UINT64_MAX };
	const char *tag = take_word(&line), *build_id = take_word(&line);

	if (!line || !take_number(&line, "0x", 16, &mapping.file_offset) ||
	    !take_number(&line, "@0x", 16, &mapping.start) ||
	    self->tags.count == MAX_BINARIES)
		return false;
	mapping.file = profile_intern(self->profile, skip_blanks(line));
	if (strcmp(build_id, "-") != 0)
		mapping.build_id = profile_intern(self->profile, build_id);
	vec_push(&self->tags, tag);
	vec_push(&self->mappings, profile_add_mapping(self->profile, &mapping));
	return true;
}

/* Gives 0, and leaves @rest alone, unless it starts with a place in a binary. */
static uint32_t take_place(const struct reader *self, char **rest,
			   uint64_t *address)
{
	for (size_t i = 0; i < self->tags.count; i++) {
		uint32_t index = self->mappings.items[i];
		const struct profile_mapping *mapping =
			&self->profile->mappings.items[index];
		char *after;

		if (!text_starts_with(*rest, self->tags.items[i]))
			continue;
		after = *rest + strlen(self->tags.items[i]);
		if (take_number(&after, "+0x", 16, address)) {
			*address += mapping->start - mapping->file_offset;
			*rest = after;
			return index;
		}
	}
	return 0;
}

/* A function's text is kept whole as its name, and is written as it was. */
static void read_frame(struct reader *self, size_t *at)
{
	AUTO_VEC VEC(struct source_frame) functions = { 0 };
	char *rest = self->lines.items[*at];
	uint64_t address = 0;
	uint32_t mapping = 0;

	take_word(&rest);
	if (rest)
		mapping = take_place(self, &rest, &address);
	if (rest && *rest)
		vec_push(&functions, { skip_blanks(rest) });
	while (*at + 1 < self->lines.count &&
	       text_starts_with(self->lines.items[*at + 1], INLINED))
		vec_push(&functions,
			 { self->lines.items[++*at] + strlen(INLINED) });
	vec_push(&self->frames,
		 profile_add_location(
			 self->profile, mapping ? FRAME_NATIVE : FRAME_MARKER,
			 mapping, address, functions.items, functions.count));
}

static bool read_repeat(struct reader *self, char *line)
{
	uint64_t first, last, length;

	take_word(&line);
	if (!line || !take_number(&line, "#", 10, &first) ||
	    !take_number(&line, " to #", 10, &last) ||
	    !take_number(&line, " repeat the ", 10, &length) ||
	    first != self->frames.count || last >= MAX_FRAMES || !length ||
	    length > first)
		return false;
	for (size_t i = (size_t)first; i <= last; i++) {
		uint32_t frame = self->frames.items[i - length];

		vec_push(&self->frames, frame);
	}
	return true;
}

static struct error *damaged(const char *path, size_t line, const char *what)
{
	return error_new(
		"%s, line %zu: not %s of a crash report: use the file as ehprof wrote it",
		path, line + 1, what);
}

struct error *crash_report_read(const char *path, struct crash_report *report)
{
	CLEANUP(reader_free) struct reader self = { profile_new() };
	AUTO_BUF struct buf text = { 0 };
	size_t stack, binaries;

	report->stack = self.profile;
	profile_add_type(self.profile, "crashes", "count");
	TRY(file_read(path, MAX_REPORT_BYTES, &text));
	text_normalize(&text);
	split_lines(&self, text.data);
	stack = find_line(&self, 0, "Stack:");
	binaries = find_line(&self, stack, "Binaries");
	if (binaries == self.lines.count)
		return error_new(
			"%s: the crash report is cut short: it needs its stack and its list of binaries",
			path);

	for (size_t at = 0; at < stack; at++) {
		text_add_printable(&report->head, self.lines.items[at]);
		if (*self.lines.items[at])
			buf_add_char(&report->head, '\n');
	}
	for (size_t at = binaries + 1; at < self.lines.count; at++)
		if (*self.lines.items[at] &&
		    !read_binary(&self, self.lines.items[at]))
			return damaged(path, at, "a binary");
	for (size_t at = stack + 1; at < binaries; at++) {
		char *line = self.lines.items[at];

		if (*line == '#' && self.frames.count < MAX_FRAMES)
			read_frame(&self, &at);
		else if (*line && !read_repeat(&self, line))
			return damaged(path, at, "a frame");
	}
	profile_add_sample(self.profile, self.frames.items, self.frames.count,
			   NULL, 0, &(int64_t){ 1 });
	return NULL;
}

void crash_report_free(struct crash_report *report)
{
	buf_free(&report->head);
	profile_free(report->stack);
}
