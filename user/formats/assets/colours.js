// SPDX-License-Identifier: GPL-2.0-or-later
// The colours of the graph. They are in hex, which every SVG viewer reads.

// chosen is null while the theme follows the system.
const theme = { dark: false, chosen: null, cache: new Map() };

function hsl(hue, saturation, lightness) {
	const chroma = saturation / 100 * Math.min(lightness, 100 - lightness);

	return "#" + [0, 8, 4].map((shift) => {
		const sector = (shift + hue / 30) % 12;
		const level = lightness - chroma * Math.max(-1, Math.min(sector - 3, 9 - sector, 1));

		return Math.round(level * 2.55).toString(16).padStart(2, "0");
	}).join("");
}

function cached(key, make) {
	if (!theme.cache.has(key))
		theme.cache.set(key, make());
	return theme.cache.get(key);
}

// shade runs from -0.5 to 0.5.
function colour({ hue, saturation }, shade = 0) {
	return cached(hue * 100 + shade, () => theme.dark ?
		hsl(hue + shade * 12, saturation * 0.8, 31 + shade * 7) :
		hsl(hue + shade * 12, saturation, 72 + shade * 10));
}

// change runs from -1, gone, to 1, new.
function changeColour(change) {
	const steps = Math.round(Math.sqrt(Math.abs(change)) * 50), strength = steps / 50;

	return cached(change > 0 ? steps : -steps, () =>
		hsl(change > 0 ? 4 : 214, strength * 85, theme.dark ? 24 + strength * 14 : 90 - strength * 24));
}

const inkColour = () => theme.dark ? "#ffffff" : "#111111";
const pageColour = () => theme.dark ? "#14161a" : "#ffffff";
const crowdColour = () => theme.dark ? "#42444a" : "#cfcfcf";
const matchColour = () => colour({ hue: 300, saturation: 90 });
// A mark is thin, so it needs more contrast than a box.
const markColour = () => theme.dark ? "#ff66ff" : "#c400c4";

function fillOf(node) {
	if (search.found?.[node.name])
		return matchColour();
	if (data.compared)
		return changeColour((node.value - node.base) / Math.max(node.value, node.base));
	// A function keeps its shade wherever it appears.
	const shade = node.name === NONE ? 0 : (lowHashes[node.name] >>> 27) / 31 - 0.5;

	return colour(KINDS[colourKind(node.name, node.calls === INLINED)], shade);
}

// Pairs of a word and a colour.
function legendEntries() {
	if (data.compared)
		return [["grew", changeColour(0.8)], ["same", changeColour(0)], ["shrank", changeColour(-0.8)]];
	return Object.entries(KINDS)
		.filter(([letter]) => kindsInUse.has(letter) && (letter !== "c" || state.threads))
		.map(([, kind]) => [kind.label, colour(kind)]);
}
