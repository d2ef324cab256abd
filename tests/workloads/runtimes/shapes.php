<?php
// SPDX-License-Identifier: GPL-2.0-or-later
// Calls spin() in many ways. It first writes to "expected" what PHP itself says of the
// callers: for each way a line of name:line, outermost first.
$report = fopen("expected", "w");

function describe(array $trace): string
{
    $frames = [];
    foreach ($trace as $index => $call) {
        $caller = $trace[$index + 1] ?? ["function" => "{main}"];
        $name = isset($caller["class"]) ? "$caller[class]::" : "";
        $name .= $caller["function"] == "eval" ? "{main}" : $caller["function"];
        array_unshift($frames, "$name:" . ($call["line"] ?? 0));
    }
    return implode(";", $frames);
}

function spin()
{
    global $report;
    if ($report) {
        fwrite($report, describe(debug_backtrace()) . "\n");
    }
    for ($total = $number = 0; $number < 50000; $number++) {
        $total += $number % 7;
    }
    return $total;
}

class Middle
{
    function __construct() { $this->inner(); }
    function inner() { spin(); }
    function __get($name) { return spin(); }
    static function alone() { spin(); }
}

function produce()
{
    yield spin();
}

function recurse($depth)
{
    $depth ? recurse($depth - 1) : spin();
}

function outer()
{
    $middle = new Middle();
    $middle->missing;
    Middle::alone();
    array_map(function ($item) { return spin(); }, [1]);
    foreach (produce() as $item) {
    }
    recurse(3);
}

while (true) {
    outer();
    if ($report) {
        $report = !fclose($report);
        echo "warm\n";
    }
}
