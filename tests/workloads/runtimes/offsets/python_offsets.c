// SPDX-License-Identifier: GPL-2.0-or-later
/* What CPython's own headers say for each row of python_offsets.def. */
#define Py_BUILD_CORE
#include <patchlevel.h>
#include <pyconfig.h>

/* The configuration is the host's, so that one installation serves every CPU. */
#undef SIZEOF_LONG
#undef SIZEOF_SIZE_T
#undef SIZEOF_VOID_P
#undef SIZEOF_UINTPTR_T
#undef HAVE_GCC_UINT128_T
#undef HAVE_CRYPT_H
#define SIZEOF_LONG __SIZEOF_LONG__
#define SIZEOF_SIZE_T __SIZEOF_SIZE_T__
#define SIZEOF_VOID_P __SIZEOF_POINTER__
#define SIZEOF_UINTPTR_T __SIZEOF_POINTER__

#include <Python.h>
#include <frameobject.h>

#include "offsets.h"

#define VERSION (PY_MAJOR_VERSION * 100 + PY_MINOR_VERSION)
#if VERSION == 307
#include <internal/pystate.h>
#elif VERSION >= 308
#include <internal/pycore_pystate.h>
#endif
#if VERSION >= 309
#include <internal/pycore_interp.h>
#endif
#if VERSION >= 314
#include <internal/pycore_interpframe.h>
#elif VERSION >= 311
#include <internal/pycore_frame.h>
#endif

static void threads(void)
{
#if VERSION >= 307 && VERSION < 313
	OFFSET(runtime_interpreters, _PyRuntimeState, interpreters.head);
#endif
#if VERSION < 313
	OFFSET(interpreter_next, PyInterpreterState, next);
#endif
#if VERSION < 311
	OFFSET(interpreter_threads, PyInterpreterState, tstate_head);
	OFFSET(thread_frame, PyThreadState, frame);
#elif VERSION < 313
	OFFSET(interpreter_threads, PyInterpreterState, threads.head);
	OFFSET(cframe_frame, _PyCFrame, current_frame);
	OFFSET(cframe_previous, _PyCFrame, previous);
#else
	OFFSET(thread_frame, PyThreadState, current_frame);
#endif
#if VERSION == 310
	OFFSET(cframe_previous, CFrame, previous);
#endif
#if VERSION >= 310 && VERSION < 313
	OFFSET(thread_cframe, PyThreadState, cframe);
#endif
	OFFSET(thread_next, PyThreadState, next);
	OFFSET(thread_id, PyThreadState, thread_id);
}

static void frames(void)
{
#if VERSION < 311
	OFFSET(frame_previous, PyFrameObject, f_back);
	OFFSET(frame_code, PyFrameObject, f_code);
	OFFSET(frame_position, PyFrameObject, f_lasti);
#else
	OFFSET(frame_previous, _PyInterpreterFrame, previous);
#endif
#if VERSION >= 313
	OFFSET(frame_code, _PyInterpreterFrame, f_executable);
	OFFSET(frame_position, _PyInterpreterFrame, instr_ptr);
#elif VERSION >= 311
	OFFSET(frame_code, _PyInterpreterFrame, f_code);
	OFFSET(frame_position, _PyInterpreterFrame, prev_instr);
#endif
#if VERSION >= 312
	OFFSET(frame_flags, _PyInterpreterFrame, owner);
#elif VERSION == 311
	OFFSET(frame_flags, _PyInterpreterFrame, is_entry);
#endif
}

void offsets(void)
{
	threads();
	frames();
	OFFSET(code_first_line, PyCodeObject, co_firstlineno);
	OFFSET(code_file, PyCodeObject, co_filename);
	OFFSET(code_name, PyCodeObject, co_name);
#if VERSION >= 311
	OFFSET(code_qualified_name, PyCodeObject, co_qualname);
	OFFSET(code_instructions, PyCodeObject, co_code_adaptive);
#endif
#if VERSION >= 310
	OFFSET(code_lines, PyCodeObject, co_linetable);
#else
	OFFSET(code_lines, PyCodeObject, co_lnotab);
#endif
#if VERSION >= 300
	OFFSET(bytes_text, PyBytesObject, ob_sval);
	VALUE(ascii_size, sizeof(PyASCIIObject));
	VALUE(compact_size, sizeof(PyCompactUnicodeObject));
#else
	OFFSET(bytes_text, PyStringObject, ob_sval);
#endif
}
