/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The subcommands. Each gets its own name as @argv[0], and may set @status to
 * exit with something other than 0 when there is no error to print.
 */
#ifndef EHPROF_CMD_COMMANDS_H
#define EHPROF_CMD_COMMANDS_H

#include "util/error.h"

typedef struct error *command_fn(int argc, char **argv, int *status);

command_fn cmd_check;
command_fn cmd_dump;
command_fn cmd_record;
command_fn cmd_report;
command_fn cmd_serve;
command_fn cmd_snapshot;
command_fn cmd_symbolize;
command_fn cmd_top;

#endif
