<?php
// SPDX-License-Identifier: GPL-2.0-or-later
// Evaluates code of one name and size, which calls spin() on an even or an odd line.
function spin()
{
    global $rounds;
    for ($number = 0; $number < $rounds; $number++);
}
function run($text) { eval($text); }
function even($text) { run($text); }
function odd($text) { run($text); }

for ($line = 2; $line < 42; $line++) {
    $texts[$line] = str_repeat("\n", $line - 1) . "spin();" . str_repeat("\n", 50 - $line);
}

// The first rounds are short, and let the allocator settle.
$rounds = 0;
for ($serial = 0;; $serial++) {
    if ($serial == 200) {
        echo "warm\n";
        $rounds = 20000000;
    }
    $line = $serial * ($serial + 1) / 2 % 40 + 2;
    $line % 2 ? odd($texts[$line]) : even($texts[$line]);
    gc_collect_cycles();
}
