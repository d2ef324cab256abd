// SPDX-License-Identifier: GPL-2.0-or-later
/* What PHP's own headers say for each row of user/runtimes/php/php_offsets.def. */
#define _GNU_SOURCE
#include <main/php.h>

#include "offsets.h"

void offsets(void)
{
	VALUE(api_year, ZEND_MODULE_API_NO / 10000);
	OFFSET(globals_frame, zend_executor_globals, current_execute_data);
	OFFSET(frame_position, zend_execute_data, opline);
	OFFSET(frame_function, zend_execute_data, func);
	OFFSET(frame_info, zend_execute_data, This.u1.type_info);
	OFFSET(frame_previous, zend_execute_data, prev_execute_data);
	OFFSET(function_name, zend_op_array, function_name);
	OFFSET(function_class, zend_op_array, scope);
	OFFSET(function_nr_code, zend_op_array, last);
	OFFSET(function_code, zend_op_array, opcodes);
	OFFSET(function_file, zend_op_array, filename);
	OFFSET(function_first_line, zend_op_array, line_start);
	OFFSET(class_name, zend_class_entry, name);
	VALUE(instruction_size, sizeof(zend_op));
	OFFSET(instruction_line, zend_op, lineno);
	OFFSET(string_hash, zend_string, h);
	OFFSET(string_length, zend_string, len);
	OFFSET(string_text, zend_string, val);
}
