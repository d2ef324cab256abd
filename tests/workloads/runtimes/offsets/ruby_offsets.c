// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What Ruby says for each row of user/runtimes/ruby/ruby_offsets.def. Up to 3.2 it
 * installs its structures in one header for its JIT compiler, which is included first.
 */
#define offsetof __builtin_offsetof
#include "offsets.h"

void offsets(void)
{
	typedef struct rb_iseq_constant_body body;
	typedef struct rb_method_definition_struct definition;

	VALUE(version, VERSION);
	OFFSET(context_stack, rb_execution_context_t, vm_stack);
	OFFSET(context_stack_size, rb_execution_context_t, vm_stack_size);
	OFFSET(context_frame, rb_execution_context_t, cfp);
	OFFSET(context_handler, rb_execution_context_t, tag);
	VALUE(frame_size, sizeof(rb_control_frame_t));
	OFFSET(frame_position, rb_control_frame_t, pc);
	OFFSET(frame_sequence, rb_control_frame_t, iseq);
	OFFSET(frame_environment, rb_control_frame_t, ep);
	OFFSET(sequence_body, rb_iseq_t, body);
	OFFSET(body_size, body, iseq_size);
	OFFSET(body_code, body, iseq_encoded);
	OFFSET(body_path, body, location.pathobj);
	OFFSET(body_label, body, location.label);
	OFFSET(body_first_line, body, location.first_lineno);
	VALUE(first_line_shift, sizeof(((body *)0)->location.first_lineno) / 8);
	OFFSET(body_lines, body, insns_info.body);
	OFFSET(body_nr_lines, body, insns_info.size);
	OFFSET(body_line_index, body, insns_info.succ_index_table);
	VALUE(line_size, sizeof(struct iseq_insn_info_entry));
	OFFSET(method_definition, rb_callable_method_entry_t, def);
	OFFSET(definition_invoker, definition, body.cfunc.invoker);
	OFFSET(definition_id, definition, original_id);
#if VERSION <= 300
	OFFSET(string_text, struct RString, as.ary);
#else
	OFFSET(string_text, struct RString, as.embed.ary);
#endif
}
