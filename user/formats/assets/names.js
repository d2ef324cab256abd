// SPDX-License-Identifier: GPL-2.0-or-later
// The names of functions, processes and threads. They are untrusted, and reach
// the page only as text nodes and through fillText().

// The letters are those that flame_graph.c writes, and "i" for inlined user code.
const KINDS = {
	n: { label: "user", hue: 30, saturation: 88 },
	i: { label: "inlined", hue: 52, saturation: 80 },
	k: { label: "kernel", hue: 210, saturation: 72 },
	j: { label: "JIT", hue: 115, saturation: 48 },
	s: { label: "script", hue: 172, saturation: 52 },
	t: { label: "truncated", hue: 355, saturation: 85 },
	m: { label: "note", hue: 255, saturation: 25 },
	p: { label: "process", hue: 220, saturation: 8 },
	c: { label: "thread", hue: 190, saturation: 16 },
};
// "r" is user code in the binary of an interpreter or a JIT's runtime.
const kinds = [...data.kinds];
const labels = [...data.names];
const kindOf = (name) => name === NONE ? "p" : kinds[name] === "r" ? "n" : kinds[name];
// A task is a process or a thread.
const isTask = (name) => kinds[name] === "p" || kinds[name] === "c";

function addName(label, kind) {
	kinds.push(kind);
	return labels.push(label) - 1;
}

// The tasks come last in data.names, and data.ids has their pids and tids.
const firstTask = data.names.length - data.ids.length;
// Leads from a task with an id to a name that stands for all that are so called.
const merged = new Map();
const hasNamesakes = labelTasks();
const ONLY_KERNEL = addName("[kernel]", "k");

// Returns whether two processes, or two threads, have one name.
function labelTasks() {
	const byName = new Map();

	data.ids.forEach((id, i) => {
		const name = firstTask + i, key = kinds[name] + labels[name];

		if (!byName.has(key))
			byName.set(key, id ? addName(labels[name], kinds[name]) : name);
		merged.set(name, byName.get(key));
		if (id)
			labels[name] += ` (${id})`;
	});
	return byName.size < merged.size;
}

// The kind by which a frame is coloured.
function colourKind(name, inlined) {
	return inlined && kindOf(name) === "n" ? "i" : kindOf(name);
}

const kindsInUse = new Set();

profile.used.forEach((used, frame) => {
	if (used)
		kindsInUse.add(colourKind(frame >> 1, frame & 1)).add(kinds[frame >> 1]);
});

// Two hashes of each name make 53 bits, which tell a million paths apart. They
// depend on the text alone, so an address fits any page that has the same path.
const mixLow = (hash, word) => Math.imul(hash ^ hash >>> 15 ^ word, 0x9e3779b1);
const mixHigh = (hash, word) => Math.imul(hash ^ hash >>> 13 ^ word, 0x85ebca6b);
const joinHashes = (low, high) => (low >>> 0) * 2 ** 21 + (high >>> 11);
const lowHashes = new Int32Array(labels.length), highHashes = new Int32Array(labels.length);

labels.forEach((label, name) => {
	let low = kindOf(name).charCodeAt(0), high = low;

	for (let i = 0; i < label.length; i++) {
		low = mixLow(low, label.charCodeAt(i));
		high = mixHigh(high, label.charCodeAt(i));
	}
	lowHashes[name] = low;
	highHashes[name] = high;
});

// As the text report spells it.
const tableName = (name) => kinds[name] === "k" && name !== ONLY_KERNEL ? `${labels[name]} [k]` : labels[name];
