// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes a crash report. crash_report_read.c takes its stack and binaries back. */
#include "formats/crash_report.h"

#include <ctype.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "util/log.h"
#include "util/text.h"

#define MAX_NAME_BYTES 300
#define MAX_TAG_BYTES 40
/* Past this size, frames have only their addresses, so that all of them fit. */
#define MAX_NAMED_BYTES (48 << 10)
#define MAX_CYCLE 16
#define LEAST_ROUNDS 4
/* A fault this far below or above the stack pointer is taken for an overflow. */
#define OVERFLOW_BELOW (64 << 10)
#define OVERFLOW_ABOVE 4096

static const struct {
	int signal;
	const char *name, *causes[3]; /* by si_code, from 1 */
} signals[] = {
	{ SIGSEGV, "SIGSEGV", { "address not mapped", "access not permitted" } },
	{ SIGBUS,
	  "SIGBUS",
	  { "misaligned address",
	    "nothing behind the address, as past the end of a mapped file" } },
	{ SIGFPE,
	  "SIGFPE",
	  { "integer division by zero", "integer overflow",
	    "floating-point division by zero" } },
	{ SIGILL, "SIGILL", { "illegal instruction", "illegal instruction" } },
	{ SIGABRT, "SIGABRT" },
	{ SIGTRAP, "SIGTRAP", { "breakpoint or trap instruction" } },
	{ SIGSYS, "SIGSYS", { "system call refused by seccomp" } },
};

const char *crash_signal_name(int signal)
{
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (signals[i].signal == signal)
			return signals[i].name;
	return NULL;
}

static const char *describe_cause(const struct ehprof_crash *cause)
{
	if (cause->code == SI_TKILL)
		return "raised, as by abort() or by a handler";
	if (cause->code <= 0)
		return "sent with kill()";
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (signals[i].signal == cause->signal &&
		    cause->code <= (int)ARRAY_SIZE(signals[i].causes) &&
		    signals[i].causes[cause->code - 1])
			return signals[i].causes[cause->code - 1];
	return "sent by the kernel";
}

static void add_name(struct buf *out, const char *name)
{
	AUTO_FREE char *start = xstrndup(name, MAX_NAME_BYTES);

	text_add_printable(out, start);
	if (strlen(start) < strlen(name))
		buf_add_text(out, "...");
}

static void add_head(const struct crash *crash, struct buf *out)
{
	const struct ehprof_crash *cause = &crash->cause;

	buf_printf(out,
		   CRASH_REPORT_TITLE "\nTime:     %s\nSignal:   %s (%s)\n",
		   LOG_TIME(crash->time_ns),
		   crash_signal_name(cause->signal) ?: "unknown",
		   describe_cause(cause));
	if (cause->code > 0 && cause->code != SI_KERNEL)
		buf_printf(
			out, "Address:  0x%" PRIx64 "%s\n",
			(uint64_t)cause->address,
			cause->signal == SIGSEGV && cause->stack_pointer &&
					cause->address - cause->stack_pointer +
							OVERFLOW_BELOW <
						OVERFLOW_BELOW +
							OVERFLOW_ABOVE ?
				" (at the stack pointer: probably a stack overflow)" :
				"");
	buf_add_text(out, "Process:  ");
	add_name(out, crash->process);
	buf_printf(out, " (pid %u)\nThread:   ", crash->pid);
	add_name(out, crash->thread);
	buf_printf(out, " (tid %u)\n", crash->tid);
	if (*crash->executable) {
		buf_add_text(out, "Program:  ");
		add_name(out, crash->executable);
		buf_add_char(out, '\n');
	}
}

struct binary {
	uint32_t mapping;
	char tag[MAX_TAG_BYTES + 16]; /* one word, which no other has */
};

struct writer {
	const struct profile *profile;
	struct buf *out;
	size_t start;
	VEC(struct binary) binaries;
};

static const char *tag_of(struct writer *self, uint32_t mapping)
{
	const char *path = profile_string(
		self->profile, self->profile->mappings.items[mapping].file);
	struct binary added = { mapping };
	char *end = added.tag;

	vec_for_each(binary, &self->binaries)
		if (binary->mapping == mapping)
			return binary->tag;
	for (const char *at = text_basename(path);
	     *at && end < added.tag + MAX_TAG_BYTES; at++)
		*end++ = isalnum((unsigned char)*at) || strchr(".+-", *at) ?
				 *at :
				 '_';
	vec_for_each(binary, &self->binaries) {
		if (end == added.tag || !strcmp(binary->tag, added.tag)) {
			snprintf(end, 16, "~%zu", self->binaries.count + 1);
			break;
		}
	}
	if (!*added.tag)
		*end = '_';
	vec_push(&self->binaries, added);
	return self->binaries.items[self->binaries.count - 1].tag;
}

static void add_function(struct writer *self, const struct profile_line *line)
{
	const struct profile *profile = self->profile;
	const struct profile_function *function =
		&profile->functions.items[line->function];

	add_name(self->out, profile_string(profile, function->name));
	if (!function->file)
		return;
	buf_add_text(self->out, " at ");
	add_name(self->out, profile_string(profile, function->file));
	if (line->line)
		buf_printf(self->out, ":%u", line->line);
}

/* A function with no name is called "file+0xoffset", after its start. */
static bool has_name(const struct profile *profile,
		     const struct profile_location *location)
{
	uint32_t function;

	if (!location->nr_lines)
		return false;
	function = profile->lines.items[location->first_line].function;
	return !strstr(profile_string(profile,
				      profile->functions.items[function].name),
		       "+0x");
}

static void add_frame(struct writer *self, size_t number, uint32_t index)
{
	const struct profile *profile = self->profile;
	const struct profile_location *location =
		&profile->locations.items[index];
	bool is_native = location->kind == FRAME_NATIVE && location->mapping;
	bool has_room = self->out->size - self->start < MAX_NAMED_BYTES;
	const char *gap = "  ";

	buf_printf(self->out, "#%-2zu", number);
	if (is_native)
		buf_printf(self->out, "  %s+0x%" PRIx64,
			   tag_of(self, location->mapping),
			   profile_file_offset(profile, index));
	else if (location->kind == FRAME_JIT)
		buf_printf(self->out, "  0x%" PRIx64, location->address);
	if (location->kind == FRAME_MARKER ||
	    (has_room && (!is_native || has_name(profile, location)))) {
		for_each_line(line, profile, location) {
			if (self->out->size - self->start >
				    2 * MAX_NAMED_BYTES &&
			    location->kind != FRAME_MARKER)
				break;
			buf_add_text(self->out, gap);
			add_function(self, line);
			gap = "\n       inlined in ";
		}
	}
	buf_add_char(self->out, '\n');
}

/* How many of @frames, after the first @length, go on repeating those. */
static size_t count_repeats(const uint32_t *frames, size_t count, size_t length)
{
	size_t end = length;

	while (end < count && frames[end] == frames[end - length])
		end++;
	return (end - length) / length * length;
}

static void add_frames(struct writer *self, const uint32_t *frames,
		       size_t count)
{
	for (size_t at = 0; at < count;) {
		size_t length = 1, repeats = 0;

		for (size_t each = 1; each <= MAX_CYCLE && !repeats; each++) {
			size_t found =
				count_repeats(frames + at, count - at, each);

			if (found >= (LEAST_ROUNDS - 1) * each) {
				length = each;
				repeats = found;
			}
		}
		for (size_t i = 0; i < length; i++, at++)
			add_frame(self, at, frames[at]);
		if (repeats)
			buf_printf(self->out,
				   "...  #%zu to #%zu repeat the %zu above\n",
				   at, at + repeats - 1, length);
		at += repeats;
	}
}

void crash_report_write_stack(const struct profile *stack, struct buf *out)
{
	struct writer self = { stack, out, out->size };

	buf_add_text(out, "\nStack:\n");
	vec_for_each(sample, &stack->samples)
		add_frames(&self, profile_frames(stack, sample),
			   sample->nr_frames);
	buf_add_text(
		out,
		"\nBinaries (name, build id, code's file offset@address, path):\n");
	vec_for_each(binary, &self.binaries) {
		const struct profile_mapping *mapping =
			&stack->mappings.items[binary->mapping];

		buf_printf(out, "%s  ", binary->tag);
		add_name(out, mapping->build_id ?
				      profile_string(stack, mapping->build_id) :
				      "-");
		buf_printf(out, "  0x%" PRIx64 "@0x%" PRIx64 "  ",
			   mapping->file_offset, mapping->start);
		add_name(out, profile_string(stack, mapping->file));
		buf_add_char(out, '\n');
	}
	vec_free(&self.binaries);
}

void crash_report_write(const struct crash *crash, struct buf *out)
{
	add_head(crash, out);
	crash_report_write_stack(crash->stack, out);
}
