// SPDX-License-Identifier: GPL-2.0-or-later
/* Names an address as the Go runtime's own traceback would. */
#include "symbols/go_symbols.h"

#include <string.h>

/* Each frame left its name and its file in @text, one after the other. */
static void point_at_text(const struct buf *text,
			  struct debuginfo_frame *frames, size_t count)
{
	const char *at = text->data;

	for (size_t i = 0; i < count; i++) {
		frames[i].name = at;
		at += strlen(at) + 1;
		frames[i].file = *at ? at : NULL;
		at += strlen(at) + 1;
	}
}

size_t go_symbols_find(struct go_pclntab *table, uint64_t address,
		       struct buf *text,
		       struct debuginfo_frame frames[DEBUGINFO_MAX_FRAMES])
{
	struct go_function function;

	if (!table || !go_pclntab_function_at(table, address, &function))
		return 0;
	buf_truncate(text, 0);
	for (size_t count = 0; count < DEBUGINFO_MAX_FRAMES;) {
		int32_t index = go_pclntab_value(
			table, &function, function.inline_values, address);
		int32_t line = go_pclntab_value(table, &function,
						function.line_values, address);
		struct go_inline call = { function.name, function.start_line };

		if ((index >= 0 &&
		     !go_pclntab_inline(table, &function, (uint32_t)index,
					&call)) ||
		    !go_pclntab_name(table, call.name, text))
			break;
		buf_add_char(text, '\0');
		go_pclntab_file(table, &function,
				go_pclntab_value(table, &function,
						 function.file_values, address),
				text);
		buf_add_char(text, '\0');
		frames[count++] = (struct debuginfo_frame){
			.line = (uint32_t)MAX(line, 0),
			.start_line = call.start_line,
		};
		if (index < 0) {
			point_at_text(text, frames, count);
			return count;
		}
		address = call.call_site;
	}

	/* What is inlined cannot be told, so neither can the line. */
	buf_truncate(text, 0);
	if (!go_pclntab_name(table, function.name, text))
		return 0;
	frames[0] = (struct debuginfo_frame){ .name = text->data };
	return 1;
}
