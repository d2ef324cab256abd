// SPDX-License-Identifier: GPL-2.0-or-later
// Reads the profile that flame_graph.c put into the page.

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("profile").textContent);

// A name is an index into data.names and data.kinds. This one stands for none.
const NONE = -1;

// Gives a function that returns the next of the numbers of flame_numbers.h.
function numberReader(text) {
	const bytes = new TextEncoder().encode(text);
	let at = 0;

	return () => {
		let number = 0, digit;

		do {
			digit = bytes[at++] - 63;
			number = number * 32 + (digit & 31);
		} while (digit >= 32);
		return number;
	};
}

const columns = (length) => data.types.map(() => new Float64Array(length));

// A row is one distinct stack: frames[starts[row]] up to starts[row + 1], from
// the root. A frame is twice its name, plus one if it was inlined.
function readStacks(next) {
	const frames = new Int32Array(data.frameCount), starts = new Int32Array(data.rowCount + 1);
	const used = new Uint8Array(2 * data.names.length), values = columns(data.rowCount);

	for (let row = 0, end = 0; row < data.rowCount; row++) {
		for (let shared = next(), at = starts[row && row - 1]; shared > 0; shared--)
			frames[end++] = frames[at++];
		for (let own = next(); own > 0; own--)
			used[frames[end++] = next()] = 1;
		starts[row + 1] = end;
		for (let type = 0; type < values.length; type++)
			values[type][row] = next();
	}
	return { frames, starts, used, values };
}

// A time is a part of a row's values. It begins and ends so many microseconds
// after the strip's start, and only a wait has a length.
function readTimes(next) {
	const count = data.timeCount;
	const rows = new Int32Array(count), values = columns(count);
	const begins = new Float64Array(count), ends = new Float64Array(count);

	for (let time = 0, row = 0; time < count; time++) {
		rows[time] = row += next();
		begins[time] = next();
		ends[time] = begins[time] + next();
		for (let type = 0; type < values.length; type++)
			values[type][time] = next();
	}
	return { count, rows, begins, ends, values };
}

const nextNumber = numberReader(element("numbers").textContent);
const profile = readStacks(nextNumber), times = readTimes(nextNumber);
const everyRow = new Int32Array(data.rowCount).map((_, row) => row);

element("numbers").remove();

// Remembers the latest results of a function, by its arguments.
function memo(compute, size = 1) {
	const known = [];

	return (...args) => {
		const at = known.findIndex((entry) => args.every((arg, i) => arg === entry.args[i]));
		const entry = at < 0 ? { args, result: compute(...args) } : known.splice(at, 1)[0];

		known.unshift(entry);
		known.length = Math.min(known.length, size);
		return entry.result;
	};
}

// What is costly to derive from a zoom is kept for this many, so that going back is quick.
const KEPT_ZOOMS = 4;
