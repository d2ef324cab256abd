// SPDX-License-Identifier: GPL-2.0-or-later
/* V8's tables and code, and walks of a live Node.js whose memory reads as garbage. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtimes/v8/v8_process.h"
#include "runtimes/walked/walked_names.h"
#include "support/stepper.h"
#include "util/clock.h"

#define STACK_BYTES (32 << 10)
#define NR_STOPS 16
#define WALKS_PER_STOP 150

static uint64_t seed = 1;
/* One read in so many is damaged, unless this is 0. */
static unsigned int damage_rate;
static uint64_t nr_reads, earlier_word;

static uint64_t next_random(void)
{
	return seed = hash_mix(seed, 0x5851f42d4c957f2d);
}

/* A pointer to another object gets past more checks than noise does. */
static void damage(uint8_t *bytes, size_t size)
{
	const uint64_t words[] = { earlier_word, next_random(),
				   next_random() << 32, 0, UINT64_MAX << 32 };
	size_t at = next_random() % size & -(size_t)V8_WORD;

	if (next_random() % 3)
		memcpy(bytes + at, &words[next_random() % ARRAY_SIZE(words)],
		       MIN(size - at, V8_WORD));
	else
		bytes[next_random() % size] ^= 1 << next_random() % 8;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the linker's names. */
__typeof__(remote_memory_read) __real_remote_memory_read,
	__wrap_remote_memory_read;

bool __wrap_remote_memory_read(const struct remote_memory *memory,
			       uint64_t address, void *out, size_t size)
{
	if (!__real_remote_memory_read(memory, address, out, size))
		return false;
	nr_reads++;
	if (size == V8_WORD && next_random() % 4 == 0)
		memcpy(&earlier_word, out, size);
	if (size && damage_rate && next_random() % damage_rate == 0)
		damage(out, size);
	return true;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

static void test_positions_are_deltas_from_the_entry(void **state)
{
	/* Offset -1 at character 9; 4 at 19 in inlining 0; 6 at 14. */
	char bytes[] =
		"\x01\x28\x0a\xa8\x80\x80\x80\x10\x05\x93\x80\x80\x80\x10";
	const struct buf table = { bytes, sizeof(bytes) - 1 };
	AUTO_VEC v8_rows rows = { 0 };

	assert_true(v8_tables_positions(&table, &rows));
	assert_int_equal(v8_rows_find(&rows, 3).character, 9);
	assert_int_equal(v8_rows_find(&rows, 4).character, 19);
	assert_int_equal(v8_rows_find(&rows, 5).inlining, 0);
	assert_int_equal(v8_rows_find(&rows, 6).character, 14);
	assert_int_equal(v8_rows_find(&rows, 6).inlining, -1);
}

static void test_any_table_gives_rows_in_order(void **state)
{
	struct v8_layout at = { .relocation_script_offset = 17,
				.safepoints_count = 4 };

	memset(at.bytecode_sizes, 1, sizeof(at.bytecode_sizes));
	for (int round = 0; round < 20000; round++) {
		AUTO_BUF struct buf table = { 0 };
		v8_rows rows[4] = { 0 };
		uint8_t mask = round % 2 ? 0xff : 0x57;

		for (size_t size = next_random() % 96; size; size--)
			buf_add_char(&table, (char)(next_random() & mask));
		v8_tables_positions(&table, &rows[0]);
		v8_tables_baseline(&at, &table, &table, &rows[0], &rows[1]);
		v8_tables_exits(&at, &table, &rows[2]);
		v8_tables_safepoints(&at, &table, &rows[2], &rows[3]);
		for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
			for (size_t k = 1; k < rows[i].count; k++)
				assert_true(rows[i].items[k - 1].offset <=
					    rows[i].items[k].offset);
			vec_free(&rows[i]);
		}
	}
}

static unsigned int place_on_arm64(const uint32_t *code, size_t size,
				   size_t index, bool is_builtin)
{
	uint8_t bytes[256] = { 0 };
	const struct remote_memory memory = { -1, memcpy(bytes, code, size),
					      sizeof(bytes) };
	struct v8_objects objects = { .memory = &memory,
				      .allowance = INT32_MAX };

	return v8_place_on_arm64(&objects, 4 * index, is_builtin, false);
}

static void test_arm64_frame_lasts_from_its_making_to_its_pop(void **state)
{
	static const uint32_t function[] = {
		0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
		0x910003fd, /* mov x29, sp */
		0xb4000040, /* cbz x0, past the call */
		0xd63f0040, /* blr x2 */
		0x910003bf, /* mov sp, x29 */
		0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
		0x910043ff, /* add sp, sp, #16 */
		0xd65f03c0, /* ret */
	};
	static const uint32_t tail_call[] = {
		0xa9407bbd, /* ldp x29, x30, [x29] */
		0x14000001, /* b, to the next */
		0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
	};
	static const uint32_t saves_link[] = {
		0xf90007fe, /* str x30, [sp, #8] */
		0xd63f0140, /* blr x10 */
		0xf94007fe, /* ldr x30, [sp, #8] */
		0xd65f03c0, /* ret */
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(function); i++)
		assert_int_equal(place_on_arm64(function, sizeof(function),
						i / 2, i % 2),
				 i / 2 >= 2 && i / 2 <= 5 ? V8_FRAMED :
							    V8_IN_REG);
	for (size_t i = 0; i < ARRAY_SIZE(tail_call); i++)
		assert_int_equal(place_on_arm64(tail_call, sizeof(tail_call), i,
						true),
				 i ? V8_IN_REG : V8_FRAMED);
	for (size_t i = 0; i < ARRAY_SIZE(saves_link); i++)
		assert_int_equal(
			place_on_arm64(saves_link, sizeof(saves_link), i, true),
			i == 1 || i == 2 ? V8_ON_STACK + 1 : V8_IN_REG);
}

static void test_search_of_any_arm64_code_ends(void **state)
{
	for (int round = 0; round < 5000; round++) {
		uint32_t code[64];

		/* Short branches keep it among these. */
		for (size_t i = 0; i < ARRAY_SIZE(code); i++)
			code[i] = i % 4 ? (uint32_t)next_random() :
					  0x17ffffff - next_random() % (i + 1);
		assert_true(place_on_arm64(code, sizeof(code),
					   next_random() % 64,
					   round % 2) < V8_NR_FRAMES);
	}
}

struct node {
	struct stepper stepper;
	struct remote_memory memory;
	struct walker_dso dso;
	uint64_t anchor_address;
	struct walked_names names;
	VEC(struct ehprof_mapping) mappings;
	struct {
		struct ehprof_stack_copy copy;
		struct ehprof_segment segment;
		uint8_t bytes[STACK_BYTES];
	} stack;
};

static bool start_node(struct node *node)
{
	static const char command[] =
		"command -v node >/dev/null && exec node --expose-gc "
		"tests/workloads/runtimes/churn.js 20 3";
	int pipe_ends[2];
	FILE *output;
	char line[32];
	bool is_warm;

	assert_int_equal(pipe(pipe_ends), 0);
	node->stepper = (struct stepper){ fork(), EHPROF_ISA_X86_64, 0, -1 };
	if (!node->stepper.pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(pipe_ends[1], STDOUT_FILENO);
		execl("/bin/sh", "sh", "-c", command, NULL);
		_exit(1);
	}
	close(pipe_ends[1]);
	output = fdopen(pipe_ends[0], "r");
	is_warm = fgets(line, sizeof(line), output);
	fclose(output);
	return is_warm && !ptrace(PTRACE_SEIZE, node->stepper.pid, 0, 0);
}

/* Lists the code, and has V8 detected in it the first time. */
static void read_mappings(struct node *node)
{
	AUTO_FREE char *name = xasprintf("/proc/%d/maps", node->stepper.pid);
	FILE *maps = fopen(name, "re");
	char line[1024], rights[5];

	node->mappings.count = 0;
	while (fgets(line, sizeof(line), maps)) {
		unsigned long long start, end, offset;
		char *path = strchr(line, '/');
		AUTO_ELF_FILE struct elf_file *elf = NULL;
		const char *hint;
		uint64_t bias = 0;

		/* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these. */
		sscanf(line, "%llx-%llx %4s %llx", &start, &end, rights,
		       &offset);
		if (rights[2] != 'x')
			continue;
		line[strcspn(line, "\n")] = '\0';
		if (path)
			bias = EHPROF_FRAME(strstr(path, "node") ? 1 : 2,
					    offset) -
			       start;
		vec_push(&node->mappings,
			 (struct ehprof_mapping){ start, end, bias });
		if (!path || node->anchor_address)
			continue;
		must(elf_file_from_path(path, &elf));
		node->dso =
			(struct walker_dso){ &v8_walker, 1, EHPROF_ISA_X86_64 };
		if (v8_walker.detect(elf, &node->dso, &hint))
			node->anchor_address =
				start - offset + node->dso.anchor;
	}
	fclose(maps);
}

static void stop_in_v8(struct node *node, struct walk *walk)
{
	uint64_t sp;

	do {
		ptrace(PTRACE_CONT, node->stepper.pid, 0, 0);
		usleep(1000);
		ptrace(PTRACE_INTERRUPT, node->stepper.pid, 0, 0);
		assert_int_equal(waitpid(node->stepper.pid, NULL, 0),
				 node->stepper.pid);
		stepper_registers(&node->stepper, &walk->regs);
		read_mappings(node);
		walk->mappings = node->mappings.items;
		walk->nr_mappings = node->mappings.count;
	} while (node->anchor_address &&
		 !walk_is_generated(walk, walk->regs.pc));
	sp = walk->regs.reg[ehprof_isa_info(EHPROF_ISA_X86_64)->sp];
	node->stack.copy.nr_segments = 1;
	node->stack.segment.address = sp;
	node->stack.segment.size = (uint64_t)pread(
		node->memory.fd, node->stack.bytes, STACK_BYTES, (off_t)sp);
}

/* Returns how many frames it has named. */
static size_t walk_once(struct node *node, void *process, struct walk walk)
{
	uint64_t frames[EHPROF_MAX_USER_FRAMES];
	size_t count = 0;

	walk.frames = frames;
	/* The process is stopped, so its sample is as good as any later one. */
	walk.batch_ns = clock_monotonic_ns();
	walk.time_ns = walk.batch_ns + next_random() % 4 * NS_PER_SECOND;
	nr_reads = 0;
	v8_walker.walk(process, &walk);
	assert_true(nr_reads < 200000);
	assert_true(v8_walker.state_bytes(process) < 32 << 20);
	for (size_t i = 0; i < walk.nr_frames; i++)
		count += frame_is_walked(frames[i]);
	return count;
}

static void walk_with_damage(struct node *node, const struct walk *walk)
{
	void *process = NULL;

	for (unsigned int i = 0; i < WALKS_PER_STOP; i++) {
		/* What a state has kept is not read again. */
		if (i % 3 == 0) {
			if (process)
				v8_walker.close(process);
			process = v8_process_new(&node->dso,
						 node->anchor_address);
		}
		damage_rate = 4u << next_random() % 7;
		if (i > WALKS_PER_STOP / 2)
			damage(node->stack.bytes, 1024);
		walk_once(node, process, *walk);
	}
	damage_rate = 0;
	v8_walker.close(process);
}

static void test_damaged_heap_and_stack_do_no_harm(void **state)
{
	AUTO_FREE struct node *node = xcalloc(1, sizeof(*node));
	struct walk walk = { .dso = &node->dso,
			     .memory = &node->memory,
			     .copy = &node->stack.copy,
			     .names = &node->names };
	AUTO_FREE char *path = NULL;
	size_t nr_named = 0;
	bool can_run = start_node(node);

	walk.tid = node->stepper.pid;
	path = xasprintf("/proc/%d/mem", walk.tid);
	node->memory.fd = open(path, O_RDONLY | O_CLOEXEC);
	walked_names_init(&node->names, getuid());
	for (int i = 0; can_run && i < NR_STOPS; i++) {
		void *process;

		stop_in_v8(node, &walk);
		can_run = node->anchor_address;
		if (!can_run)
			break;
		process = v8_process_new(&node->dso, node->anchor_address);
		nr_named += walk_once(node, process, walk);
		v8_walker.close(process);
		walk_with_damage(node, &walk);
	}
	kill(walk.tid, SIGKILL);
	waitpid(walk.tid, NULL, 0);
	close_at(&node->memory.fd);
	walked_names_free(&node->names);
	vec_free(&node->mappings);
	if (can_run) {
		assert_true(nr_named > NR_STOPS);
		return;
	}
	free(TAKE(node));
	free(TAKE(path));
	print_message("needs ptrace, and Node.js 18 to 24 for x86-64\n");
	skip();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_positions_are_deltas_from_the_entry),
		cmocka_unit_test(test_any_table_gives_rows_in_order),
		cmocka_unit_test(
			test_arm64_frame_lasts_from_its_making_to_its_pop),
		cmocka_unit_test(test_search_of_any_arm64_code_ends),
		cmocka_unit_test(test_damaged_heap_and_stack_do_no_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
