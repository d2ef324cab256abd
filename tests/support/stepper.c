// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs a program one instruction at a time, natively or in an emulator. */
#include "support/stepper.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/text.h"
#include "util/vec.h"

#define GUEST_BASE 0x100000000000ull
#define X86_32_CODE_SEGMENT 0x23
#define CONNECT_TRIES 3000

/* A qemu-user, and where its gdb stub puts the registers. */
static const struct emulator {
	const char *name;
	enum ehprof_isa isa;
	uint8_t nr_regs, pc_index;
	bool is_big_endian;
} emulators[] = {
	{ "qemu-aarch64", EHPROF_ISA_ARM64, 32, 32 },
	{ "qemu-arm", EHPROF_ISA_ARM, 15, 15 },
	{ "qemu-mips", EHPROF_ISA_MIPS, 32, 37, .is_big_endian = true },
	{ "qemu-mipsel", EHPROF_ISA_MIPS, 32, 37 },
	{ "qemu-riscv64", EHPROF_ISA_RISCV64, 32, 32 },
};

static pid_t spawn(char **argv, bool traced)
{
	pid_t pid = fork();

	if (pid)
		return pid;
	dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
	if (traced)
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
	execvp(argv[0], argv);
	_exit(127);
}

static void start_emulated(struct stepper *stepper, char **argv)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char folder[] = "/tmp/ehprof-step-XXXXXX", base[32];
	AUTO_VEC VEC(char *) words = { 0 };

	if (!mkdtemp(folder))
		must(error_from_errno("cannot make a folder in /tmp"));
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/gdb", folder);
	stepper->isa = stepper->emulator->isa;
	stepper->is_big_endian = stepper->emulator->is_big_endian;
	vec_push(&words, *argv++);
	vec_push(&words, (char *)"-g");
	vec_push(&words, &address.sun_path[0]);
	if (ehprof_isa_info(stepper->isa)->word_size == 4) {
		stepper->base = GUEST_BASE;
		snprintf(base, sizeof(base), "%#llx", GUEST_BASE);
		vec_push(&words, (char *)"-B");
		vec_push(&words, &base[0]);
	}
	do
		vec_push(&words, *argv);
	while (*argv++);
	stepper->pid = spawn(words.items, false);

	stepper->remote = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	for (int tries = 0;
	     connect(stepper->remote, (struct sockaddr *)&address,
		     sizeof(address));
	     tries++) {
		if (tries == CONNECT_TRIES)
			must(error_from_errno("cannot reach the emulator"));
		usleep(10000);
	}
	unlink(address.sun_path);
	rmdir(folder);
}

#ifdef __x86_64__
static void native_registers(struct stepper *stepper, struct ehprof_regs *regs)
{
	struct user_regs_struct r;

	if (ptrace(PTRACE_GETREGS, stepper->pid, NULL, &r))
		must(error_from_errno("cannot trace the program"));
	regs->pc = r.rip;
	if (r.cs == X86_32_CODE_SEGMENT) {
		const uint64_t values[] = { r.rax, r.rcx, r.rdx, r.rbx,
					    r.rsp, r.rbp, r.rsi, r.rdi };

		memcpy(regs->reg, values, sizeof(values));
		regs->valid = 0xff;
		regs->isa = EHPROF_ISA_X86_32;
	} else {
		const uint64_t values[] = { r.rax, r.rdx, r.rcx, r.rbx,
					    r.rsi, r.rdi, r.rbp, r.rsp,
					    r.r8,  r.r9,  r.r10, r.r11,
					    r.r12, r.r13, r.r14, r.r15 };

		memcpy(regs->reg, values, sizeof(values));
		regs->valid = 0xffff;
		regs->isa = EHPROF_ISA_X86_64;
	}
}
#else
static void native_registers(struct stepper *stepper, struct ehprof_regs *regs)
{
	must(error_new("native stepping needs x86-64: use qemu-user"));
}
#endif

void stepper_start(struct stepper *stepper, char **argv)
{
	struct ehprof_regs regs = { 0 };
	cpu_set_t one;

	/* Waking a task on another CPU costs more than the step itself. */
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	*stepper = (struct stepper){ .remote = -1 };
	for (size_t i = 0; i < ARRAY_SIZE(emulators); i++)
		if (!strcmp(text_basename(argv[0]), emulators[i].name))
			stepper->emulator = &emulators[i];
	if (stepper->emulator) {
		start_emulated(stepper, argv);
		return;
	}
	stepper->pid = spawn(argv, true);
	waitpid(stepper->pid, NULL, 0);
	native_registers(stepper, &regs);
	stepper->isa = regs.isa;
}

/* Sends a packet of gdb's remote protocol, and gives the reply. */
static const char *ask(struct stepper *stepper, const char *text)
{
	static char reply[2048];
	char packet[64], *end = NULL;
	unsigned int sum = 0;
	size_t size = 0;

	for (const char *each = text; *each; each++)
		sum += (unsigned char)*each;
	snprintf(packet, sizeof(packet), "$%s#%02x", text, sum & 0xff);
	send(stepper->remote, packet, strlen(packet), MSG_NOSIGNAL);
	while (!end || strlen(end) < 3) {
		ssize_t got = read(stepper->remote, reply + size,
				   sizeof(reply) - 1 - size);

		if (got <= 0)
			return "W";
		size += (size_t)got;
		reply[size] = 0;
		end = strchr(reply, '#');
	}
	send(stepper->remote, "+", 1, MSG_NOSIGNAL);
	return reply + strcspn(reply, "$") + 1;
}

/* Sets ('Z') or clears ('z') one on each of two instructions. */
static void breakpoints(struct stepper *stepper, char verb, uint64_t address)
{
	char text[32];

	for (uint64_t at = address; at <= address + 4; at += 4) {
		snprintf(text, sizeof(text), "%c0,%" PRIx64 ",4", verb, at);
		ask(stepper, text);
	}
}

/* On arm64 a stop makes an exclusive store fail, so its pair runs as one step. */
static bool remote_step(struct stepper *stepper, struct task *task, uint64_t pc)
{
	uint32_t code[8] = { 0 };
	bool stopped;

	if (stepper->isa == EHPROF_ISA_ARM64)
		task_read(task, pc, code, sizeof(code));
	for (size_t i = 1;
	     (code[0] & 0x3fff7c00) == 0x085f7c00 && i < ARRAY_SIZE(code);
	     i++) {
		if ((code[i] & 0x3fe07c00) != 0x08007c00)
			continue;
		breakpoints(stepper, 'Z', pc + 4 * i + 4);
		stopped = *ask(stepper, "c") == 'T';
		breakpoints(stepper, 'z', pc + 4 * i + 4);
		return stopped;
	}
	return *ask(stepper, "s") == 'T';
}

/* Where the delay slot of the instruction at the pc lies, or 0. */
static uint64_t delay_slot(const struct stepper *stepper, struct task *task,
			   const struct ehprof_regs *regs)
{
	const uint64_t jumps = 0x20f000fc; /* by their opcodes */
	uint8_t bytes[4] = { 0 };
	uint32_t word, half;

	task_read(task, regs->pc, bytes, sizeof(bytes));
	word = (uint32_t)load_number(bytes, 4, stepper->is_big_endian);
	half = (uint32_t)load_number(bytes, 2, stepper->is_big_endian);
	if (regs->flags & EHPROF_REGS_ISA_MODE)
		return half >> 11 == 3		 ? regs->pc + 4 :
		       (half & 0xf89f) == 0xe800 ? regs->pc + 2 :
						   0;
	if (jumps >> (word >> 26) & 1 || (word & 0xfc00003e) == 8 || /* jr */
	    (word & 0xfc0c0000) == 0x04000000 || word >> 21 == 0x228) /* bc1 */
		return regs->pc + 4;
	return 0;
}

/* The emulator stops in a delay slot, which an interrupt never shows. */
static bool mips_step(struct stepper *stepper, struct task *task,
		      const struct ehprof_regs *old)
{
	uint64_t slot = delay_slot(stepper, task, old);
	struct ehprof_regs now;

	if (!remote_step(stepper, task, old->pc))
		return false;
	if (slot)
		stepper_registers(stepper, &now);
	return !slot || now.pc != slot || remote_step(stepper, task, slot);
}

enum step stepper_step(struct stepper *stepper, struct task *task,
		       const struct ehprof_regs *regs)
{
	bool signalled = false;
	int status;

	if (stepper->isa == EHPROF_ISA_MIPS)
		return mips_step(stepper, task, regs) ? STEP_DONE : STEP_EXITED;
	if (stepper->remote >= 0)
		return remote_step(stepper, task, regs->pc) ? STEP_DONE :
							      STEP_EXITED;
	for (long signal = 0;; signalled = signal) {
		ptrace(PTRACE_SINGLESTEP, stepper->pid, NULL, signal);
		if (waitpid(stepper->pid, &status, 0) < 0 ||
		    !WIFSTOPPED(status))
			return STEP_EXITED;
		if (WSTOPSIG(status) == SIGTRAP)
			return signalled ? STEP_ENTERED_HANDLER : STEP_DONE;
		/* SIGCHLD mostly has no handler to enter. */
		signal = WSTOPSIG(status) == SIGCHLD ? 0 : WSTOPSIG(status);
	}
}

static uint64_t remote_word(const struct stepper *stepper, const char *hex,
			    size_t index)
{
	size_t word = ehprof_isa_info(stepper->isa)->word_size;
	char digits[17] = { 0 };
	uint64_t value;

	memcpy(digits, hex + index * 2 * word, 2 * word);
	value = strtoull(digits, NULL, 16);
	return stepper->is_big_endian ?
		       value :
		       __builtin_bswap64(value) >> (64 - 8 * word);
}

static void remote_registers(struct stepper *stepper, struct ehprof_regs *regs)
{
	const struct emulator *emulator = stepper->emulator;
	const char *hex = ask(stepper, "g");
	uint64_t pc = remote_word(stepper, hex, emulator->pc_index);

	for (size_t i = 0; i < emulator->nr_regs; i++)
		regs->reg[i] = remote_word(stepper, hex, i);
	regs->pc = pc & ~1ull;
	regs->flags = pc & 1 ? EHPROF_REGS_ISA_MODE : 0;
	regs->valid = (uint32_t)((1ull << emulator->nr_regs) - 1);
	if (stepper->isa == EHPROF_ISA_ARM64)
		regs->pointer_mask = 0xffff000000000000;
}

void stepper_registers(struct stepper *stepper, struct ehprof_regs *regs)
{
	*regs = (struct ehprof_regs){ .isa = stepper->isa };
	if (stepper->remote >= 0)
		remote_registers(stepper, regs);
	else
		native_registers(stepper, regs);
}

void stepper_stop(struct stepper *stepper)
{
	if (!waitpid(stepper->pid, NULL, WNOHANG)) {
		kill(stepper->pid, SIGKILL);
		waitpid(stepper->pid, NULL, 0);
	}
	if (stepper->remote >= 0)
		close(stepper->remote);
}
