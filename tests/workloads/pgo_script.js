// SPDX-License-Identifier: GPL-2.0-or-later
// Ordinary work for a JavaScript interpreter. SEED picks the data.
var state = SEED;

function random(limit) {
	state = (state * 48271) % 2147483647;
	return state % limit;
}

function insert(node, key) {
	if (!node)
		return { key: key, left: null, right: null };
	if (key < node.key)
		node.left = insert(node.left, key);
	else
		node.right = insert(node.right, key);
	return node;
}

function height(node) {
	return node ? 1 + Math.max(height(node.left), height(node.right)) : 0;
}

function sieve(size) {
	var marks = [], count = 0;

	for (var i = 0; i < size; i++)
		marks.push(true);
	for (i = 2; i < size; i++) {
		if (!marks[i])
			continue;
		count++;
		for (var j = i * 2; j < size; j += i)
			marks[j] = false;
	}
	return count;
}

function countWords(size) {
	var words = [], counts = {};

	for (var i = 0; i < size; i++)
		words.push("w" + random(500).toString(36));
	words.join(" ").split(/\s+/).forEach(function (word) {
		counts[word] = (counts[word] || 0) + 1;
	});
	return Object.keys(JSON.parse(JSON.stringify(counts))).sort(function (a, b) {
		return counts[a] - counts[b] || (a < b ? -1 : 1);
	})[0];
}

var results = [];

for (var round = 0; round < ROUNDS; round++) {
	var tree = null;

	for (var n = 0; n < 3000; n++)
		tree = insert(tree, random(100000));
	results.push(height(tree), sieve(20000 + random(5000)), countWords(2000));
}
results.join();
