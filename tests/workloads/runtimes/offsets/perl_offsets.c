// SPDX-License-Identifier: GPL-2.0-or-later
/* What Perl's own headers say for each row of user/runtimes/perl/perl_offsets.def. */
#define _GNU_SOURCE
#define _REENTRANT
#include <EXTERN.h>
#include <perl.h>

#include "offsets.h"

void offsets(void)
{
	VALUE(minor, PERL_VERSION);
	OFFSET(perl_statement, PerlInterpreter, Icurcop);
	OFFSET(perl_stack, PerlInterpreter, Icurstackinfo);
	OFFSET(handler_x86_64, PerlInterpreter, Itop_env);
	OFFSET(handler_aarch64, PerlInterpreter, Itop_env);
	OFFSET(stack_contexts, PERL_SI, si_cxstack);
	OFFSET(stack_previous, PERL_SI, si_prev);
	OFFSET(stack_index, PERL_SI, si_cxix);
	VALUE(context_size, sizeof(PERL_CONTEXT));
	OFFSET(context_statement, PERL_CONTEXT, blk_oldcop);
	OFFSET(context_return, PERL_CONTEXT, blk_sub.retop);
	OFFSET(context_sub, PERL_CONTEXT, blk_sub.cv);
	VALUE(sub_context, CXt_SUB);
	VALUE(eval_context, CXt_EVAL);
	OFFSET(statement_line, COP, cop_line);
	OFFSET(statement_file, COP, cop_file);
	OFFSET(statement_serial, COP, cop_seq);
	OFFSET(sub_package, XPVCV, xcv_stash);
	OFFSET(sub_root, XPVCV, xcv_root_u);
	OFFSET(sub_name, XPVCV, xcv_gv_u);
	OFFSET(sub_serial, XPVCV, xcv_outside_seq);
	OFFSET(sub_flags, XPVCV, xcv_flags);
	VALUE(array_type, SVt_PVAV);
	OFFSET(name_count, struct xpvhv_aux, xhv_name_count);
#if PERL_VERSION >= 36
	OFFSET(package_name, struct xpvhv_with_aux, xhv_aux);
#endif
}
