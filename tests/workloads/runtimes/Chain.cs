// SPDX-License-Identifier: GPL-2.0-or-later
// Spends the given seconds below a known chain of calls.
using System;
using System.Runtime.CompilerServices;

static class Chain
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int inner(int value)
    {
        for (int i = 0; i < 2000000; i++) value = value * 31 + (value >> 3) + i;
        return value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int middle(int value) => inner(value) ^ 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int outer(int value) => middle(value) + 1;

    static void Main(string[] arguments)
    {
        int value = outer(0);
        long end = Environment.TickCount64 + 1000 * long.Parse(arguments[0]);
        // The JIT is still at work on the library for the first line that is written.
        Console.Error.WriteLine("starting");
        Console.WriteLine("warm");
        while (Environment.TickCount64 < end) value = outer(value);
    }
}
