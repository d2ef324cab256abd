// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds Lua in a binary, and describes its frames. No variable holds a state, so the
 * module searches the stack for one whose error handler lies on that stack.
 */
#include "runtimes/lua/lua.h"

#include <string.h>

#include "runtimes/binary_search.h"
#include "runtimes/load_chain.h"
#include "runtimes/offset_table.h"

#define NR_VERSIONS 4
#define TAG_THREAD 8
#define MIN_LOOP_BYTES 2048
#define MAX_LOOP_BYTES (256 << 10)
/* The loop's frame holds or saves the state, in the words that this covers. */
#define LOOP_FRAME_WORDS 40
/* From a coroutine's jump buffer, through the frames that resume it. */
#define RESUME_BYTES 896

static const uint8_t table[][NR_KEPT_MODELS * NR_VERSIONS] = {
#if KEEPS_ALL_MODELS
#define ROW(name, ...) { __VA_ARGS__ },
#else
#define ROW(name, a64, b64, c64, d64, a, b, c, d, ...) { a, b, c, d },
#endif
#include "runtimes/lua/lua_offsets.def"
#undef ROW
};

/* Earlier releases of each version have other structures. */
static const uint8_t first_release[NR_VERSIONS] = { 0, 2, 3, 2 };

bool lua_choose_offsets(unsigned int version, enum ehprof_isa isa,
			struct interpreter *out)
{
	size_t model = data_model_of(isa);

	_Static_assert(ARRAY_SIZE(table) <= sizeof(out->offsets), "no room");
	if (model == NR_MODELS || version - 1 >= NR_VERSIONS)
		return false;
	out->version = version;
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		out->offsets[i] = table[i][model * NR_VERSIONS + version - 1];
	return true;
}

static bool has_text(struct elf_file *elf, const char *text)
{
	uint64_t address;

	return binary_search_text(elf, text, strlen(text) + 1, &address);
}

/* The release is 9 if the linker has dropped all but the value of _VERSION. */
static unsigned int find_version(struct elf_file *elf, unsigned int *release)
{
	static const char *const idents[] = { "$Lua: Lua 5.",
					      "$LuaVersion: Lua 5." };
	char text[8] = "Lua 5.1";
	unsigned int version = 0;
	uint64_t address;

	for (size_t i = 0; i < ARRAY_SIZE(idents); i++) {
		if (!binary_search_text(elf, idents[i], strlen(idents[i]),
					&address))
			continue;
		if (!elf_file_read_address(elf, address + strlen(idents[i]),
					   text, 3))
			return 0;
		*release = text[1] == '.' ? (unsigned int)text[2] - '0' : 0;
		return (unsigned int)text[0] - '0';
	}
	*release = 9;
	for (; text[6] <= '9'; text[6]++)
		if (has_text(elf, text))
			version = version * 10 + (unsigned int)text[6] - '0';
	return version;
}

static bool find_loop(struct elf_file *elf, struct unwind_tables *tables,
		      struct interpreter *out)
{
	static const char *const messages[][2] = {
		{ "'for' initial value must be a number",
		  "'for' step must be a number" },
		{ "initial value", "'for' step is zero" },
	};
	struct symbol_query symbols[] = { { "luaV_execute" },
					  { "lua_resume" } };
	struct exported *loop = &symbols[0].at;

	elf_hash_find_all(elf, symbols, ARRAY_SIZE(symbols));
	if (!symbols[0].found &&
	    !binary_search_user_of(elf, tables, messages[out->version == 4],
				   loop))
		return false;
	/* In 5.4 they are those of a helper, unless the compiler has inlined it. */
	if (loop->size < MIN_LOOP_BYTES &&
	    (out->version != 4 ||
	     !binary_search_caller(elf, tables, MIN_LOOP_BYTES, loop)))
		return false;
	if (loop->size > MAX_LOOP_BYTES)
		return false;
	code_ranges_add(&out->loop, elf, loop->address, loop->size);
	binary_search_cold_part(elf, tables, loop, &out->loop);
	if (symbols[1].found)
		code_ranges_add(&out->resume, elf, symbols[1].at.address,
				symbols[1].at.size);
	return out->loop.nr_parts;
}

static void describe_states(struct interpreter *lua)
{
	const struct lua_offsets *at = (const void *)lua->offsets;
	struct ehprof_interp_layout *layout = &lua->layout;

	layout->anchor = lua->loop.parts[0].start;
	layout->search.loop_bytes =
		(uint32_t)(lua->loop.parts[0].end - layout->anchor);
	layout->search.frame_bytes = LOOP_FRAME_WORDS * lua->word;
	layout->search.outer_bytes = RESUME_BYTES;
	load_chain_number(&layout->search.tag, lua->word, lua->word, 1);
	layout->search.tag_value = TAG_THREAD;
	load_chain_pointer(&layout->calls.first, at->state_handler);
	load_chain_pointer(&layout->calls.next, 0);
	load_chain_identity(&layout->threads.first);
	load_chain_pointer(&layout->first_frame.base, at->state_call);
}

/* From a call to its closure. */
static void load_closure(const struct lua_offsets *at,
			 struct ehprof_load_chain *chain)
{
	load_chain_pointer(chain, at->call_function);
	load_chain_pointer(chain, 0);
}

/* In 5.1, calls lie in an array, and only a closure says that it is C's. */
static void describe_array_of_calls(struct interpreter *lua)
{
	const struct lua_offsets *at = (const void *)lua->offsets;
	struct ehprof_interp_layout *layout = &lua->layout;

	load_chain_identity(&layout->next_frame);
	layout->frame_stride = -at->call_size;
	load_chain_pointer(&layout->frames_end.base, at->state_first_call);
	load_closure(at, &layout->frame_type);
	load_chain_number(&layout->frame_type, lua->word, lua->word + 2, 1);
	load_chain_number(&layout->kinds[EHPROF_INTERP_STATE_KIND].position,
			  lua->word, at->state_position, 4);
}

static void describe_frames(struct interpreter *lua)
{
	/* The types of Lua functions. From 5.2, one bit of a call's status tells. */
	static const uint32_t types[NR_VERSIONS] = { 1, 0xaaaaaaaa, 0xcccccccc,
						     0x33333333 };
	const struct lua_offsets *at = (const void *)lua->offsets;
	struct ehprof_interp_layout *layout = &lua->layout;
	struct ehprof_entry_layout *function = &layout->kinds[LUA_FUNCTION];
	struct ehprof_load_chain *fields = function->fingerprint_fields;

	load_chain_number(&layout->frame_flags, lua->word, at->call_status,
			  at->call_status_size);
	if (at->call_size) {
		describe_array_of_calls(lua);
	} else {
		load_chain_pointer(&layout->next_frame, at->call_previous);
		layout->frame_flags.mask = UINT8_MAX;
	}
	layout->types[LUA_FUNCTION] = types[lua->version - 1];
	layout->types[LUA_C_FUNCTION] = ~layout->types[LUA_FUNCTION];
	load_closure(at, &function->code);
	load_chain_pointer(&function->code, at->closure_proto);
	load_chain_number(&function->position, lua->word, at->call_position, 4);
	/* With 64 bits, its word mostly has the last line too. */
	load_chain_pointer(&fields[0], at->proto_first_line);
	load_chain_pointer(&fields[1], at->proto_code);
	load_chain_pointer(&fields[2], at->proto_source);
	load_chain_pointer(&fields[3], at->proto_source);
	load_chain_number(&fields[3], lua->word, at->string_hash, 4);
}

static bool detect(struct elf_file *elf, struct unwind_tables *tables,
		   struct interpreter *out, const char **hint)
{
	struct lua_offsets *at = (void *)out->offsets;
	unsigned int version, release = 0;

	/* Every Lua compares strings by strcoll(), which spares most files a search. */
	if (!binary_search_may_call(elf, "strcoll") ||
	    elf_section(elf, ".gopclntab") ||
	    !has_text(elf, "attempt to compare two %s values"))
		return false;
	version = find_version(elf, &release);
	if (!lua_choose_offsets(version, out->layout.isa, out) ||
	    release < first_release[version - 1] ||
	    !find_loop(elf, tables, out))
		return false;
	/* 5.4.3 added a pointer before it. */
	if (version == 4 && release < 3)
		at->state_handler -= out->word;
	describe_states(out);
	describe_frames(out);
	return true;
}

const struct runtime_ops lua_runtime = {
	.mapping = "[lua]",
	.unknown_function = "[unknown Lua function]",
	.detect = detect,
	.read_code = lua_read_code,
	.arrange = lua_arrange,
	.describe = lua_describe,
};
