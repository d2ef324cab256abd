// SPDX-License-Identifier: GPL-2.0-or-later
// How much each row has of one value, in a range of time.

// Whether a value is the length of a wait, which a range can cut.
const isLength = (type) => type === data.waitType;

// A range is [from, to) in microseconds, or null for the whole profile.
function valuesIn(type, range) {
	if (!range)
		return profile.values[type];
	const values = new Float64Array(data.rowCount), [from, to] = range;

	for (let time = 0; time < times.count; time++) {
		const begin = times.begins[time], end = times.ends[time];
		const overlap = Math.min(end, to) - Math.max(begin, from);

		if (begin === end ? begin >= from && begin < to : overlap > 0) {
			const share = end > begin && isLength(type) ? overlap / (end - begin) : 1;

			values[times.rows[time]] += Math.round(times.values[type][time] * share);
		}
	}
	return values;
}

// In a comparison, the first value is the base's.
const bases = data.compared ? profile.values[0].map((base) => base * data.baseScale) : new Float64Array(data.rowCount);

const amountsOf = memo((type, range) => {
	const values = valuesIn(type, range), rows = everyRow.filter((row) => values[row] || bases[row]);

	return { values, rows, total: values.reduce((sum, value) => sum + value, 0) };
});
