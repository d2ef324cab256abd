<?php
// SPDX-License-Identifier: GPL-2.0-or-later
// Indexes the words of its own text: for one request, or from a shell until it is killed.
function is_letter($c) { return $c >= "a" && $c <= "z"; }

function words($text)
{
    for ($at = 0, $word = "", $all = []; $at < strlen($text); $at++) {
        if (is_letter($text[$at])) {
            $word .= $text[$at];
        } elseif ($word) {
            [$all[], $word] = [$word, ""];
        }
    }
    return $all;
}

class Trie
{
    public $next = [];
    function child($letter) { return $this->next[$letter] ??= new Trie(); }
    function add($word) { $word === "" || $this->child($word[0])->add(substr($word, 1)); }
    function size() { return array_reduce($this->next, "add_size", 1); }
}

function add_size($total, $trie) { return $total + $trie->size(); }
function by_distance($a, $b) { return levenshtein($a, "word") <=> levenshtein($b, "word"); }

function index($text)
{
    $trie = new Trie();
    $words = words($text);
    foreach ($words as $word) {
        $trie->add($word);
    }
    usort($words, "by_distance");
    return $trie->size();
}

function serve($text)
{
    for ($round = 0; $round < 5; $round++) {
        index(substr($text, mt_rand(0, 999))); // so that no sampler keeps step with it
    }
}

$text = file_get_contents(__FILE__);
echo "warm\n";
do {
    serve($text);
} while (PHP_SAPI == "cli");
