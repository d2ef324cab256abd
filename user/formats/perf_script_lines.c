// SPDX-License-Identifier: GPL-2.0-or-later
/* The syntax of the lines that `perf script` writes. */
#include "formats/perf_script_lines.h"

#include "util/clock.h"

#define MAX_DEPTH (1U << 20)
#define MAX_SECONDS (UINT64_C(1) << 32)
/* perf pads a period to 10 columns and an id to fewer. A space comes first. */
#define PERIOD_WIDTH 11
#define SHORTEST_DATA_ADDRESS 8

static bool is_decimal(struct span word, int64_t *number)
{
	uint64_t value;

	if (!span_take_decimal(&word, &value) || span_length(word) ||
	    value > INT64_MAX)
		return false;
	*number = (int64_t)value;
	return true;
}

/* A task that is exiting has the id -1. */
static bool is_id(struct span word, int64_t *id)
{
	*id = -1;
	return span_is(word, "-1") || is_decimal(word, id);
}

static bool is_ids(struct span word, struct perf_sample *sample)
{
	const char *slash = memchr(word.at, '/', span_length(word));
	int64_t pid = -1, tid;

	if (slash ? !is_id((struct span){ word.at, slash }, &pid) ||
			    !is_id((struct span){ slash + 1, word.end }, &tid) :
		    !is_id(word, &tid))
		return false;
	sample->pid = pid;
	sample->tid = tid;
	return true;
}

static bool is_cpu(struct span word)
{
	int64_t cpu;

	return span_take(&word, "[") && span_take_suffix(&word, "]") &&
	       is_id(word, &cpu);
}

static bool is_time(struct span word, int64_t *time_ns)
{
	uint64_t seconds, fraction;
	size_t digits;

	if (!span_take_suffix(&word, ":") ||
	    !span_take_decimal(&word, &seconds) || seconds >= MAX_SECONDS ||
	    !span_take(&word, "."))
		return false;
	digits = span_length(word);
	if (digits > 9 || !span_take_decimal(&word, &fraction) ||
	    span_length(word))
		return false;
	for (; digits < 9; digits++)
		fraction *= 10;
	*time_ns = (int64_t)(seconds * NS_PER_SECOND + fraction);
	return true;
}

/* A name may hold blanks and digits, so the fields after it are taken first. */
static void parse_task(struct span text, struct perf_sample *sample)
{
	struct span rest = text;

	if (is_cpu(span_take_last_word(&rest)))
		text = rest;
	rest = text;
	if (is_ids(span_take_last_word(&rest), sample))
		text = rest;
	sample->comm = span_trim(text);
}

/* With no time between them, a period and an id differ only by their place. */
static void parse_task_and_period(struct span text, struct perf_sample *sample)
{
	struct span rest = text, last = span_take_last_word(&rest);
	struct span before = rest, previous = span_take_last_word(&before);
	struct perf_sample unused;

	if ((last.end - previous.end >= PERIOD_WIDTH || is_cpu(previous) ||
	     (span_has(previous, "/") && is_ids(previous, &unused))) &&
	    is_decimal(last, &sample->period))
		text = rest;
	parse_task(text, sample);
}

static bool is_event(struct span word)
{
	return span_length(word) > 1 && word.end[-1] == ':';
}

static void start_sample(struct perf_sample *sample)
{
	*sample = (struct perf_sample){
		.pid = -1, .tid = -1, .time_ns = -1, .period = -1
	};
}

/* Each of these two leaves in @line what follows the fields. */
static bool parse_timed_header(struct span *line, struct perf_sample *sample)
{
	struct span rest = *line, word, after;

	start_sample(sample);
	do
		word = span_take_word(&rest);
	while (span_length(word) && !is_time(word, &sample->time_ns));
	if (!span_length(word))
		return false;
	parse_task((struct span){ line->at, word.at }, sample);
	after = rest;
	word = span_take_word(&after);
	/* An address is padded further than a period. */
	if (word.end - rest.at <= PERIOD_WIDTH + 3 &&
	    is_decimal(word, &sample->period)) {
		rest = after;
		word = span_take_word(&after);
	}
	if (span_starts_with(word, "PERF_RECORD_") || is_event(word)) {
		sample->event = word;
		span_take_suffix(&sample->event, ":");
		rest = after;
	}
	*line = rest;
	return true;
}

static bool parse_untimed_header(struct span *line, struct perf_sample *sample)
{
	struct span rest = *line, word, previous = { NULL, NULL };
	struct perf_sample unused;

	start_sample(sample);
	for (;; previous = word) {
		word = span_take_word(&rest);
		if (!span_length(word))
			return false;
		if (is_event(word) && span_length(previous) &&
		    (is_cpu(previous) || is_ids(previous, &unused)))
			break;
	}
	parse_task_and_period((struct span){ line->at, word.at }, sample);
	sample->event = (struct span){ word.at, word.end - 1 };
	*line = rest;
	return true;
}

/* Takes "+0x1f" from the end of @text. */
static void take_offset(struct span *text)
{
	const char *plus = memrchr(text->at, '+', span_length(*text));
	struct span offset = { plus, text->end };
	uint64_t number;

	if (plus && span_take(&offset, "+0x") &&
	    span_take_hex(&offset, &number) && !span_length(offset))
		text->end = plus;
}

static bool parse_frame(struct span line, struct perf_frame *frame)
{
	line = span_trim(line);
	*frame = (struct perf_frame){ .file = { line.end, line.end } };
	if (!span_take_hex(&line, &frame->address) ||
	    (span_length(line) && !span_is_blank(*line.at)) ||
	    memchr(line.at, '\0', span_length(line)))
		return false;
	span_take_parenthesis(&line, &frame->file);
	frame->inlined = span_is(frame->file, "inlined");
	if (frame->inlined)
		frame->file.at = frame->file.end;
	frame->symbol = span_trim(line);
	take_offset(&frame->symbol);
	take_offset(&frame->file);
	return true;
}

static bool names_file(const struct perf_frame *frame)
{
	return frame->inlined || span_length(frame->file);
}

/* -F +srcline puts "file.c:12" or "file[1f0]" under a frame, two columns in. */
static bool is_source_line(struct span line)
{
	return span_length(line) > 2 && span_starts_with(line, "  ") &&
	       !span_is_blank(line.at[2]) &&
	       (span_has(line, ":") || span_has(line, "["));
}

static bool is_comment(struct span line)
{
	struct perf_sample unused;

	/* A thread may well be called "#1". */
	return span_starts_with(line, "#") &&
	       (span_starts_with(line, "# ") ||
		!parse_timed_header(&line, &unused));
}

/* Only a tab proves a frame, since "cc1" and "dd" are hexadecimal too. */
static bool parse_header(struct span *line, struct perf_sample *sample)
{
	struct perf_frame frame;

	if (span_starts_with(*line, "\t") ||
	    memchr(line->at, '\0', span_length(*line)))
		return false;
	if (parse_timed_header(line, sample))
		return true;
	if (parse_frame(*line, &frame) && names_file(&frame) &&
	    span_length(span_take_word(&(struct span){
		    line->at, line->end })) >= SHORTEST_DATA_ADDRESS)
		return false;
	return parse_untimed_header(line, sample);
}

/* A header with neither time nor event is known by the frames under it. */
static bool parse_bare_header(struct span *line, struct span rest,
			      struct perf_sample *sample)
{
	struct span next = span_take_line(&rest), fields = *line, last;
	struct perf_frame frame;

	if (span_starts_with(*line, "\t") || !span_starts_with(next, "\t") ||
	    !parse_frame(next, &frame) ||
	    memchr(line->at, '\0', span_length(*line)))
		return false;
	start_sample(sample);
	last = span_take_last_word(&fields);
	if (is_event(last))
		sample->event = (struct span){ last.at, last.end - 1 };
	parse_task_and_period(is_event(last) ? fields : *line, sample);
	line->at = line->end;
	return true;
}

bool perf_script_detect(struct span text)
{
	struct perf_sample sample;
	struct span line, more;

	do {
		if (!span_length(text))
			return false;
		line = span_take_line(&text);
	} while (!span_length(span_trim(line)) || is_comment(line));
	more = line;
	if (parse_bare_header(&more, text, &sample))
		return !span_has(line, ";");
	if (!parse_header(&more, &sample))
		return false;
	return !folded_detect(line) ||
	       (sample.time_ns >= 0 && !span_has(line, ";"));
}

static struct error *bad_line(struct perf_script *script, struct span line)
{
	return import_bad_line(script->import, script->line,
			       "is no sample or frame of perf script", line);
}

static struct error *add_frame(struct perf_script *script, struct span line)
{
	struct perf_frame frame;
	bool is_frame = parse_frame(line, &frame);

	if (is_frame && names_file(&frame)) {
		script->has_files = true;
	} else if (script->frames.count && is_source_line(line)) {
		script->frames.items[script->frames.count - 1].inlined |=
			span_ends_with(span_trim(line), " (inlined)");
		return NULL;
	} else if (!is_frame || !span_is_blank(*line.at) ||
		   (script->has_files && line.end == script->rest.end)) {
		/* The last of these is a file that was cut short. */
		return bad_line(script, line);
	}
	if (script->frames.count == MAX_DEPTH)
		return error_new(
			"line %zu: more than the limit of %u frames in one stack",
			script->line, MAX_DEPTH);
	vec_push(&script->frames, frame);
	return NULL;
}

static struct error *read_frames(struct perf_script *script)
{
	while (span_length(script->rest)) {
		struct span rest = script->rest, line = span_take_line(&rest);
		struct perf_sample next;

		if (!span_length(span_trim(line)) || is_comment(line) ||
		    parse_header(&(struct span){ line.at, line.end }, &next))
			break;
		script->rest = rest;
		script->line++;
		TRY(add_frame(script, line));
	}
	return NULL;
}

/* Takes the one frame of a sample that has no call graph. */
static void add_own_frame(struct perf_script *script, struct span more)
{
	struct perf_frame frame, inner;
	struct span rest = more;

	if (!parse_frame(more, &frame))
		return;
	/* With -d, the address of the data comes first. */
	span_take_word(&rest);
	if (parse_frame(rest, &inner) && span_length(inner.symbol) &&
	    inner.address >> 12)
		frame = inner;
	vec_push(&script->frames, frame);
}

struct error *perf_script_next(struct perf_script *script, bool *found)
{
	struct perf_sample *sample = &script->sample;

	while (span_length(script->rest)) {
		struct span line = span_take_line(&script->rest), more = line;

		script->line++;
		if (!span_length(span_trim(line)) || is_comment(line) ||
		    span_starts_with(line, "PERF_RECORD_"))
			continue;
		if (!parse_header(&more, sample) &&
		    !parse_bare_header(&more, script->rest, sample)) {
			TRY(bad_line(script, line));
			continue;
		}
		/* What --show-mmap-events and its kin add is no sample. */
		if (span_starts_with(sample->event, "PERF_RECORD_"))
			continue;
		sample->line = script->line;
		script->frames.count = 0;
		TRY(read_frames(script));
		if (!script->frames.count)
			add_own_frame(script, more);
		*found = true;
		return NULL;
	}
	*found = false;
	return NULL;
}

void perf_script_free(struct perf_script *script)
{
	vec_free(&script->frames);
}
