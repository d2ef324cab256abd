// SPDX-License-Identifier: GPL-2.0-or-later
// Saves the view as an SVG picture, or its samples as pprof.

const SVG_MARGIN = 12, SVG_HEADING = 50, SVG_LEGEND = 34;

// XML cannot hold these characters, even escaped.
const xmlText = (text) => text.replace(/[\0-\x1f\ud800-\udfff\ufffe\uffff]/gu, "\ufffd");

function addSvg(parent, tag, attributes, text = "") {
	const added = document.createElementNS("http://www.w3.org/2000/svg", tag);

	for (const [key, value] of Object.entries(attributes)) {
		if (value !== null)
			added.setAttribute(key, typeof value === "number" ? Number(value.toFixed(2)) : value);
	}
	added.textContent = xmlText(text);
	parent?.append(added);
	return added;
}

function svgPen(parent) {
	let opacity = null;

	return {
		box(x, y, width, height, fill, faint, node) {
			opacity = faint ? 0.65 : null;
			const box = addSvg(parent, "rect", { x, y, width, height, fill, opacity });

			if (node)
				addSvg(box, "title", {}, `${labelOf(node)}: ${figuresOf(node)}`);
		},
		// A viewer may have a wider font, so a label that nearly fills its box is held to its width.
		label(label, x, y, room, italic) {
			const text = fitted(label, room, italic), { width } = context.measureText(text);

			addSvg(parent, "text", {
				x, y, opacity,
				"font-style": italic ? "italic" : null,
				"textLength": width > room * 0.8 ? width : null,
				"pointer-events": "none",
			}, text);
		},
	};
}

// The picture has every row, also those that are scrolled out of sight.
function encodeSvg() {
	const { layout } = graph, rows = (layout.last - layout.first + 1) * ROW;
	const width = layout.width + 2 * SVG_MARGIN, height = SVG_HEADING + rows + SVG_LEGEND;
	const svg = addSvg(null, "svg", {
		width, height, viewBox: `0 0 ${width} ${height}`, fill: inkColour(),
		"font-family": "system-ui, sans-serif", "font-size": 12,
	});
	const notes = [data.types[state.type].summary, ...activeFilters().map(([text]) => text)];

	if (search.found)
		notes.push(`“${state.search}”: ${matchText(null)}`);
	addSvg(svg, "title", {}, document.title);
	addSvg(svg, "rect", { width, height, fill: pageColour() });
	const heading = svgPen(addSvg(svg, "g", { transform: `translate(${SVG_MARGIN})` }));

	addSvg(svg, "text", { x: SVG_MARGIN, y: 22, "font-size": 15, "font-weight": "bold" }, fitted(document.title, layout.width * 0.68, false));
	heading.label(notes.join(" · "), 0, 40, layout.width, false);
	paint(layout, svgPen(addSvg(svg, "g", { id: "graph", transform: `translate(${SVG_MARGIN} ${SVG_HEADING})` })), -layout.first * ROW, rows);
	legendEntries().reduce((x, [word, fill]) => {
		heading.box(x, height - 22, 10, 10, fill, false);
		heading.label(word, x + 14, height - 13, 200, false);
		return x + 28 + context.measureText(word).width;
	}, 0);
	return `<?xml version="1.0" encoding="UTF-8"?>\n${new XMLSerializer().serializeToString(svg)}\n`;
}

// HOST-PROCESS-TIME, as far as they are known. The title stands in for the host.
function fileName(extension) {
	const source = data.host || data.title.replace(/(\.(pb|gz|pprof|folded|collapsed))+\b/g, "");
	const time = data.start ? isoTime(state.range?.[0] ?? 0).replace(/[-:]|\.\d+/g, "") : "";
	const parts = [source, soleProcess(zoomedRowsEver()), time].map((part) =>
		part.slice(0, 60).replace(/[^\p{L}\p{N}_.]+/gu, "-").replace(/^[-.]+|[-.]+$/g, ""));

	return `${[...new Set(parts)].filter(Boolean).join("-") || "ehprof"}.${extension}`;
}

function download(blob, name) {
	const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });

	link.click();
	// The browser reads it once the user has chosen a folder.
	setTimeout(() => URL.revokeObjectURL(link.href), 600e3);
}

function saveSvg() {
	download(new Blob([encodeSvg()], { type: "image/svg+xml" }), fileName("svg"));
}

// pprof reads a file that is not compressed too, which is all that an old browser can make.
async function savePprof() {
	const plain = new Blob([encodePprof()]), compresses = "CompressionStream" in window;
	const name = fileName(compresses ? "pb.gz" : "pb");

	download(compresses ? await new Response(plain.stream().pipeThrough(new CompressionStream("gzip"))).blob() : plain, name);
}
