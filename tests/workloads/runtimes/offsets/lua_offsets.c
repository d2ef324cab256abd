// SPDX-License-Identifier: GPL-2.0-or-later
/* What Lua's own headers say for each row of user/runtimes/lua/lua_offsets.def. */
#define LUA_CORE
#include "lua.h"

#include "lobject.h"
#include "lstate.h"
#include "offsets.h"

void offsets(void)
{
	OFFSET(state_call, lua_State, ci);
	OFFSET(state_handler, lua_State, errorJmp);
	OFFSET(call_function, CallInfo, func);
	OFFSET(closure_proto, LClosure, p);
	OFFSET(proto_constants, Proto, k);
	OFFSET(proto_code, Proto, code);
	OFFSET(proto_lines, Proto, lineinfo);
	OFFSET(proto_locals, Proto, locvars);
	OFFSET(proto_upvalues, Proto, upvalues);
	OFFSET(proto_source, Proto, source);
	OFFSET(proto_nr_upvalues, Proto, sizeupvalues);
	OFFSET(proto_nr_constants, Proto, sizek);
	OFFSET(proto_nr_code, Proto, sizecode);
	OFFSET(proto_nr_lines, Proto, sizelineinfo);
	OFFSET(proto_nr_locals, Proto, sizelocvars);
	OFFSET(proto_first_line, Proto, linedefined);
	VALUE(value_size, sizeof(TValue));
#if LUA_VERSION_NUM == 501
	OFFSET(state_position, lua_State, savedpc);
	OFFSET(state_first_call, lua_State, base_ci);
	VALUE(call_size, sizeof(CallInfo));
	OFFSET(call_position, CallInfo, savedpc);
	OFFSET(call_status, CallInfo, tailcalls);
	VALUE(upvalue_size, sizeof(TString *));
#else
	OFFSET(call_previous, CallInfo, previous);
	OFFSET(call_position, CallInfo, u.l.savedpc);
	OFFSET(call_status, CallInfo, callstatus);
	VALUE(upvalue_size, sizeof(Upvaldesc));
#endif
	VALUE(call_status_size, sizeof(((CallInfo *)0)
					       ->
#if LUA_VERSION_NUM == 501
				       tailcalls));
#else
				       callstatus));
#endif
#if LUA_VERSION_NUM <= 502
	OFFSET(string_hash, TString, tsv.hash);
	OFFSET(string_length, TString, tsv.len);
	VALUE(string_text, sizeof(TString));
#else
	OFFSET(string_hash, TString, hash);
	OFFSET(string_length, TString, u.lnglen);
#endif
#if LUA_VERSION_NUM == 503
	VALUE(string_text, sizeof(UTString));
#elif LUA_VERSION_NUM == 504
	OFFSET(string_text, TString, contents);
	OFFSET(proto_marks, Proto, abslineinfo);
	OFFSET(proto_nr_marks, Proto, sizeabslineinfo);
#endif
}
