// SPDX-License-Identifier: GPL-2.0-or-later
// Encodes the shown samples as pprof. pprof.proto has the numbers of the fields.

class Message {
	constructor() {
		this.bytes = [];
	}

	varint(number) {
		for (; number > 127; number = Math.floor(number / 128))
			this.bytes.push(number % 128 + 128);
		this.bytes.push(number);
		return this;
	}

	number(field, number) {
		return number ? this.varint(field * 8).varint(number) : this;
	}

	part(field, bytes) {
		this.varint(field * 8 + 2).varint(bytes.length);
		for (let at = 0; at < bytes.length; at++)
			this.bytes.push(bytes[at]);
		return this;
	}
}

// The bytes of a message whose fields 1, 2 and so on hold these numbers.
const fieldsOf = (...numbers) => numbers.reduce((message, number, i) => message.number(i + 1, number), new Message()).bytes;
const packed = (numbers) => numbers.reduce((message, number) => message.varint(number), new Message()).bytes;

// Gives a function that numbers its keys from 1, and calls add() for each new one.
function numbering(add) {
	const ids = new Map();

	return (key, ...more) => {
		if (!ids.has(key)) {
			ids.set(key, ids.size + 1);
			add(ids.size, key, ...more);
		}
		return ids.get(key);
	};
}

// ehprof reads a frame's kind from the file of its mapping.
const MAPPING_FILES = { k: "[kernel.kallsyms]", j: "[jit]", s: "[script]", r: "interpreter", n: "program" };

class PprofWriter {
	constructor() {
		const out = this.out = new Message().part(6, []), utf8 = new TextEncoder();
		const addString = numbering((_, text) => out.part(6, utf8.encode(text)));
		const string = this.string = (text) => text ? addString(text) : 0;
		// With has_functions set, pprof looks for no binary.
		const mapping = numbering((id, file) => out.part(3, fieldsOf(id, 0, 0, 0, string(file), 0, 1)));
		const functionId = numbering((id, name) => out.part(5, fieldsOf(id, string(labels[name]))));

		// names is a function and those inlined into it, innermost first.
		this.location = numbering((id, _, names) => {
			const file = MAPPING_FILES[kinds[names[names.length - 1]]];
			const location = new Message().number(1, id).number(2, file ? mapping(file) : 0);

			for (const name of names)
				location.part(4, fieldsOf(functionId(name)));
			out.part(4, location.bytes);
		});
	}

	valueType(field, name, unit) {
		this.out.part(field, fieldsOf(this.string(name), this.string(unit)));
	}

	locations({ frames, starts }, row) {
		const ids = [];
		let names = [];

		for (let at = starts[row + 1] - 1; at >= starts[row] && !isTask(frames[at] >> 1); at--) {
			const name = frames[at] >> 1;

			names.push(name);
			if (frames[at] & 1 && at > starts[row] && kindOf(frames[at - 1] >> 1) === kindOf(name))
				continue;
			ids.push(this.location(names.length > 1 ? names.join() : name, names));
			names = [];
		}
		return ids;
	}

	sample(stacks, row, values) {
		const sample = new Message().part(1, packed(this.locations(stacks, row))).part(2, packed(values));
		const label = (key, text, number) => sample.part(3, fieldsOf(this.string(key), this.string(text), number));

		// The labels name the thread even where the graph does not.
		for (let at = profile.starts[row]; isTask(profile.frames[at] >> 1); at++) {
			const name = profile.frames[at] >> 1, isProcess = kinds[name] === "p";

			label(isProcess ? "process" : "comm", data.names[name], 0);
			if (data.ids[name - firstTask])
				label(isProcess ? "pid" : "tid", "", data.ids[name - firstTask]);
		}
		if (data.host)
			label("hostname", data.host, 0);
		this.out.part(2, sample.bytes);
	}
}

// Rounds so that the errors do not add up.
function roundedBases(rows) {
	const rounded = new Float64Array(data.rowCount);
	let error = 0;

	for (const row of rows) {
		rounded[row] = Math.max(Math.round(bases[row] + error), 0);
		error += bases[row] - rounded[row];
	}
	return rounded;
}

// A comparison has two values: the base's, and the one that is compared.
function encodePprof() {
	const writer = new PprofWriter(), { out } = writer, rows = zoomedRowsEver();
	const values = choosableTypes.map((type) => valuesIn(type, state.range)), shown = data.types[state.type];
	const [from, to] = state.range ?? [0, 0];

	if (data.compared) {
		values.unshift(roundedBases(rows));
		writer.valueType(1, `base_${shown.name}`, shown.unit);
	}
	for (const type of choosableTypes)
		writer.valueType(1, data.types[type].name, data.types[type].unit);
	for (const row of rows) {
		if (values.some((column) => column[row]))
			writer.sample(view.stacks, row, values.map((column) => column[row]));
	}
	if (data.periodType)
		writer.valueType(11, data.periodType, data.periodUnit);
	out.number(9, data.start && (data.start + from) * 1000);
	out.number(10, (to - from) * 1000 || data.duration).number(12, data.period).number(14, writer.string(shown.name));
	return Uint8Array.from(out.bytes);
}
