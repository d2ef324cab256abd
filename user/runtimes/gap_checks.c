// SPDX-License-Identifier: GPL-2.0-or-later
/* Looks at a function's prologue, and at the options of a JVM. */
#include "runtimes/gap_checks.h"

#include <string.h>

#include "arch/pattern.h"
#include "runtimes/jit/jit_file_reader.h"
#include "runtimes/procfs.h"

#define X86_PUSH_FP 0x55
/* HotSpot's methods check the receiver's class before their prologue. */
#define PROLOGUE_BYTES 80
#define MAX_ADDRESSES 4096

/* .NET saves other registers and makes room before it sets the pointer. */
static size_t x86_skip_saves(const uint8_t *code, size_t size)
{
	static const char *const saves[] = {
		"5.", /* push */
		"415.", /* push of r8 to r15 */
		"4883ec..", /* sub $n, %rsp */
		"4881ec........", /* likewise, for a large n */
		"c5f877", /* vzeroupper */
	};
	size_t at = 0;

	for (size_t i = 0; i < ARRAY_SIZE(saves);) {
		if (pattern_matches(code + at, size - at, saves[i])) {
			at += strlen(saves[i]) / 2;
			i = 0;
		} else {
			i++;
		}
	}
	return at;
}

/* @code follows a push of the frame pointer. */
static bool x86_sets_fp(const uint8_t *code, size_t size)
{
	static const char *const sets[] = {
		/* Each encoding of a mov from the stack pointer, then of a lea. */
		"4889e5",   "488bec",	"89e5",	   "8bec",
		"488d2c24", "488d6c24", "488dac24"
	};
	size_t at = x86_skip_saves(code, size);

	for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
		if (pattern_matches(code + at, size - at, sets[i]))
			return true;
	return false;
}

static bool arm64_sets_fp(const uint8_t *code, size_t size)
{
	bool saved = false;

	for (size_t at = 0; at + 4 <= size; at += 4) {
		uint32_t instruction = load_u32(code + at);

		/* stp x29, x30, [sp, #n], and later add x29, sp, #n */
		saved |= (instruction & 0xfe407fff) == 0xa8007bfd;
		if (saved && (instruction & 0xffc003ff) == 0x910003fd)
			return true;
	}
	return false;
}

/*
 * Whether the function that starts with @code makes a frame record. Neither
 * instruction set's prologue is likely to occur in the other's code.
 */
static bool prologue_sets_frame_pointer(const uint8_t *code, size_t size)
{
	for (size_t at = 0; at < size; at++)
		if (code[at] == X86_PUSH_FP &&
		    x86_sets_fp(code + at + 1, size - at - 1))
			return true;
	return arm64_sets_fp(code, size);
}

static bool contains(const struct buf *text, const char *word)
{
	return memmem(buf_text(text), text->size, word, strlen(word));
}

static bool jvm_preserves_frame_pointer(pid_t pid)
{
	static const char *const variables[] = {
		"JAVA_TOOL_OPTIONS=", "JDK_JAVA_OPTIONS=", "_JAVA_OPTIONS="
	};
	AUTO_BUF struct buf options = { 0 };
	AUTO_BUF struct buf environment = { 0 };

	procfs_read(pid, "cmdline", &options);
	procfs_read(pid, "environ", &environment);
	for (size_t at = 0; at < environment.size;) {
		const char *entry = environment.data + at;

		for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
			if (!strncmp(entry, variables[i], strlen(variables[i])))
				buf_add_text(&options, entry);
		at += strlen(entry) + 1;
	}
	return contains(&options, "-XX:+PreserveFramePointer") &&
	       !contains(&options, "-XX:-PreserveFramePointer");
}

bool gap_checks_trust(const struct gap_checks *checks,
		      const struct runtime_ops *jit_runtime)
{
	return jit_runtime &&
	       (jit_runtime->frames == JIT_ALWAYS_FRAMED ||
		(jit_runtime->frames == JIT_FRAMED_BY_JVM_OPTION &&
		 checks->has_jvm_option));
}

static void add_address(struct gap_checks *checks, uint64_t address)
{
	if (checks->addresses.count < MAX_ADDRESSES)
		map_put_number(&checks->addresses, address, 1);
}

void gap_checks_want(struct gap_checks *checks,
		     const struct runtime_ops *jit_runtime,
		     struct jit_symbols *names, uint64_t address)
{
	if (gap_checks_trust(checks, jit_runtime) ||
	    !jit_symbols_needs_prologue(names, address))
		return;
	add_address(checks, address);
	checks->has_new_addresses = true;
}

/* Returns false if the code has no name, which would say where it starts. */
static bool check_prologue(struct jit_symbols *names, uint64_t address,
			   const struct process_user *user,
			   struct remote_memory *memory)
{
	uint8_t bytes[PROLOGUE_BYTES];
	struct jit_code code;
	size_t size;

	if (!jit_symbols_find(names, address, JIT_NEWEST, &code))
		return false;
	buf_free(&code.name);
	if (code.prologue != JIT_PROLOGUE_UNREAD)
		return true;
	if (memory->fd < 0)
		memory->fd = procfs_open_memory(user);
	size = (size_t)MIN(code.size, sizeof(bytes));
	if (remote_memory_read(memory, code.start, bytes, size))
		jit_symbols_set_prologue(names, address,
					 prologue_sets_frame_pointer(bytes,
								     size) ?
						 JIT_PROLOGUE_SETS_FP :
						 JIT_PROLOGUE_OTHER);
	return true;
}

void gap_checks_run(struct gap_checks *checks, const struct process_user *user,
		    struct jit_symbols *names, bool is_final)
{
	struct gap_checks left = { 0 };
	struct remote_memory memory = { -1 };
	struct read_meter meter;

	if (!checks->addresses.count ||
	    !(checks->has_new_addresses || is_final))
		return;
	read_meter_start(&meter, names, is_final);
	if (!checks->has_read_options)
		checks->has_jvm_option = jvm_preserves_frame_pointer(user->pid);
	checks->has_read_options = true;
	if (read_meter_has_room(&meter)) {
		map_for_each(slot, &checks->addresses)
			if (!check_prologue(names, slot->key, user, &memory) &&
			    !is_final)
				add_address(&left, slot->key);
		map_free(&checks->addresses);
		checks->addresses = left.addresses;
	}
	read_meter_stop(&meter);
	close_at(&memory.fd);
}

void gap_checks_merge(struct gap_checks *checks, struct gap_checks *run)
{
	AUTO_MAP struct map added = checks->addresses;

	*checks = *run;
	checks->has_new_addresses = added.count;
	map_for_each(slot, &added)
		add_address(checks, slot->key);
}
