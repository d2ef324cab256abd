// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * On RISC-V, musl's _start reaches the caller of main() by tail calls alone, and
 * leaves the link register as it found it. So those functions save a return
 * address that is stale, and only their shape tells them: __libc_start_main makes
 * one call, and jumps to its second stage through a pointer that it has hidden
 * from the compiler. That stage calls the constructors, main() and exit().
 */
#include "cfi/derive/musl_start.h"

#define MAX_STEPS 40

/* Whether @flows come next from @address on. @target is the last one's, or 0. */
static bool has_flows(struct cfg *cfg, uint32_t address, const uint8_t *flows,
		      uint32_t *target)
{
	struct constants constants = { .loaded_reg = NO_REG };
	struct frame frame = frame_unknown(0);

	for (int i = 0; *flows && i < MAX_STEPS; i++) {
		node_id id = cfg_get(cfg, address);
		const struct insn *insn = &cfg_node(cfg, id)->insn;

		if (insn->flow != FLOW_NEXT && insn->flow != *flows++)
			return false;
		*target = constants.known & REG_BIT(insn->via) ?
				  constants.value[insn->via] :
				  0;
		frame_step(cfg->program->arch, &frame, &constants, insn);
		address += insn->size;
	}
	return !*flows;
}

static void mark(struct cfg *cfg, uint32_t address)
{
	function_id owner = cfg_node(cfg, cfg_find(cfg, address))->owner;

	cfg->functions.items[owner].is_outermost = owner;
}

void musl_start_mark(struct cfg *cfg)
{
	static const uint8_t first[] = { FLOW_CALL, FLOW_INDIRECT_JUMP, 0 };
	static const uint8_t second[] = { FLOW_CALL, FLOW_INDIRECT_CALL,
					  FLOW_CALL, 0 };

	for (size_t id = 1, count = cfg->nodes.count; id < count; id++) {
		uint32_t address = cfg_node(cfg, id)->address, stage, unused;

		if (cfg_node(cfg, id)->is_entry &&
		    has_flows(cfg, address, first, &stage) && stage &&
		    has_flows(cfg, stage, second, &unused)) {
			mark(cfg, address);
			mark(cfg, stage);
		}
	}
}
