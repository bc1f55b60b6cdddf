// Draws `figures`, and colours and searches the map. Names reach the page only as textContent.
const NODES = 1; // the trace that holds a drawing's nodes
const MOST_LISTED = 50;
const element = (id) => document.getElementById(id);
const drawings = ["map", "graph"].filter((id) => id in figures);
const plain = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
const searchable = map.names.map(plain);

function item(text) {
  return Object.assign(document.createElement("li"), { textContent: text });
}

function colour() {
  const { points, legend } = map.colourings[element("colour").selectedIndex];
  drawings.forEach((id) => Plotly.restyle(id, { "marker.color": [points] }, [NODES]));
  element("legend").replaceChildren(...legend.map(([name, shade]) => {
    const entry = item(name);
    entry.prepend(document.createElement("i"));
    entry.firstChild.style.background = shade;
    return entry;
  }));
}

function search() {
  const query = element("search").value.trim();
  const words = plain(query).split(/\s+/);
  const byId = map.ids.indexOf(query);
  const byWords = () => searchable.flatMap((name, at) => (words.every((word) => name.includes(word)) ? [at] : []));
  const hits = !query ? null : byId >= 0 ? [byId] : byWords();
  drawings.forEach((id) => Plotly.restyle(id, { selectedpoints: [hits], "unselected.marker.opacity": 0.08 }, [NODES]));
  element("count").textContent = hits ? `${hits.length} of ${searchable.length} match` : "";
  element("found").replaceChildren(...(hits ?? []).slice(0, MOST_LISTED).map((at) => item(map.names[at])));
}

const common = {
  font: { family: "system-ui, sans-serif", size: 12, color: "#5d6878" },
  margin: { l: 56, r: 8, t: 8, b: 44 },
  hovermode: "closest",
  hoverlabel: { bgcolor: "white", align: "left" },
};
const tools = { responsive: true, displaylogo: false, modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]] };
for (const [id, { data, layout }] of Object.entries(figures)) {
  Plotly.newPlot(id, data, { ...common, ...layout }, tools);
}
map.colourings.forEach(({ name }) => element("colour").add(new Option(name)));
element("colour").addEventListener("change", colour);
element("search").addEventListener("input", search);
colour();
