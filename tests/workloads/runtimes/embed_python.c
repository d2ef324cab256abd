// SPDX-License-Identifier: GPL-2.0-or-later
/* A program that has CPython linked into it, and takes python's arguments. */
int Py_BytesMain(int argc, char **argv);

int main(int argc, char **argv)
{
	return Py_BytesMain(argc, argv);
}
