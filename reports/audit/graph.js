// The lineage graph. A narrow screen gets fewer boxes in a row, so that none has to shrink.
const BOXES = 40, EXPOSURES = 3, WIDTH = 230, GAP = 20, DROP = 40, BAND = 22;
const PRINTED_ACROSS = 3, PRINTED_ROWS = 8;

// Every ancestor with its distance, nearest first. A Map's iterator sees what is added to it.
function ancestry(root) {
  const distance = new Map([[root, 0]]);
  for (const [child, steps] of distance)
    for (const parent of engrams[child].parents ?? [])
      if (!distance.has(parent)) distance.set(parent, steps + 1);
  return distance;
}

// What the author had been served before it wrote, and did not cite; the latest first.
function exposures(root) {
  const { agent, seq, parents } = engrams[root], cited = new Set(parents);
  return (data.served[agent] ?? []).filter(([at, e]) => at < seq && !cited.has(e)).reverse();
}

// Rows of boxes in which every source is below all that lead to it.
function layers(nodes, edges, across) {
  const rows = [];
  for (let left = nodes; left.length;) {
    const free = left.filter((n) => !edges.some(([from, to]) => to === n && left.includes(from)));
    const row = (free.length ? free : left).slice(0, across);
    rows.push(row);
    left = left.filter((n) => !row.includes(n));
  }
  return rows;
}

function setAttributes(element, attributes) {
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

function shape(parent, name, attributes) {
  return setAttributes(parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", name)), attributes);
}

// Names are given whole, as two may differ only at their ends. Returns the box and its height.
function drawBox(svg, e, isRoot) {
  const tenant = names[e.tenant.name];
  const box = shape(svg, "a", {
    href: "#" + e.id, class: `${e.agent === null ? "" : "own"} ${isRoot ? "root" : ""} ${e.erased ? "erased" : ""}`,
  });
  const outline = shape(box, "rect", { width: WIDTH, rx: 6 }), frame = shape(box, "foreignObject", { width: WIDTH });
  const label = add(frame, "div", "box");
  putName(add(label, "div", "tenant"), { ...tenant, operator: null });
  put(add(label, "div"), ["agent ", e.author]);
  if (e.text) putWritten(label, "div", "text", e.text.text, e.text.badges);
  else add(label, "div", "", wording(e));
  add(label, "div", "", `${e.id.slice(0, 8)} · ${e.parents === null ? "trail ends here" : `entry ${e.seq}`}`);
  let height = label.offsetHeight;
  setAttributes(frame, { height });
  if (tenant.operator) {
    shape(box, "rect", { class: "band", x: 5, y: height - 2, width: WIDTH - 10, height: BAND - 3, rx: 3 });
    shape(box, "text", { class: "band", x: 10, y: height + 12 }).append(keyName(tenant.operator));
    height += BAND;
  }
  setAttributes(outline, { height });
  return { box, height };
}

function draw(nodes, edges, rows) {
  const width = Math.max(...rows.map((row) => row.length)) * (WIDTH + GAP) + 2 * GAP, places = new Map();
  byId("graph").replaceChildren();
  const svg = shape(byId("graph"), "svg", { width });
  const head = { id: "head", refX: 6, refY: 3, markerWidth: 6, markerHeight: 6, orient: "auto" };
  shape(shape(svg, "marker", head), "path", { d: "M0 0L6 3L0 6z" });
  let top = 2;
  for (const row of rows) {
    const boxes = row.map((node) => drawBox(svg, engrams[node], node === nodes[0]));
    const floor = top + Math.max(...boxes.map(({ height }) => height));
    boxes.forEach(({ box, height }, c) => {
      const x = width / 2 + (c - (row.length - 1) / 2) * (WIDTH + GAP);
      setAttributes(box, { transform: `translate(${x - WIDTH / 2} ${top})` });
      places.set(row[c], { x, top, bottom: top + height, floor });
    });
    top = floor + DROP;
  }
  setAttributes(svg, { height: top - DROP + 2, viewBox: `0 0 ${width} ${top - DROP + 2}` });
  edges.forEach(([from, to, kind], i) => {
    const a = places.get(from), b = places.get(to);
    const bend = (xa, ya, xb) => `C${xa} ${ya + 22} ${xb} ${ya + 10} ${xb} ${ya + DROP - 8}v8`;
    // An arrow that skips a row goes round the side, and enters off centre: through the middle
    // it would join the arrows of the boxes that it passes, and seem to be theirs.
    const isLeft = b.x === width / 2 ? i % 2 === 0 : b.x < width / 2, margin = 4 + (i % 4) * 6;
    const side = isLeft ? margin : width - margin, aside = (isLeft ? -1 : 1) * (WIDTH / 2 - 30);
    const route = b.top - a.floor === DROP ? `M${a.x} ${a.bottom}V${a.floor}${bend(a.x, a.floor, b.x)}`
      : `M${a.x + aside} ${a.bottom}V${a.floor}${bend(a.x + aside, a.floor, side)}`
        + `V${b.top - DROP}${bend(side, b.top - DROP, b.x + aside)}`;
    shape(svg, "path", { d: route, class: kind, "marker-end": "url(#head)" });
  });
}

function boxesAcross() {
  return Math.max(1, Math.floor((byId("graph").clientWidth - 2 * GAP) / (WIDTH + GAP)));
}

function graph(root, across = boxesAcross(), mostRows = Infinity) {
  const ancestors = ancestry(root), exposed = exposures(root);
  const nearest = [...ancestors.keys()].slice(0, BOXES);
  const seen = exposed.slice(0, EXPOSURES).map(([, e]) => e);
  for (;; nearest.pop()) {
    const nodes = [...new Set([...nearest, ...seen])];
    const edges = nearest.flatMap((child) => (engrams[child].parents ?? [])
      .filter((parent) => nodes.includes(parent)).map((parent) => [child, parent, "cited"]));
    edges.push(...seen.map((e) => [root, e, "exposed-to"]));
    const rows = layers(nodes, edges, across);
    if (rows.length > mostRows) continue;
    const more = ancestors.size - nearest.length + exposed.length - seen.length;
    byId("left-out").textContent = more ? `The table below lists ${count(more)} more that are not drawn.` : "";
    return draw(nodes, edges, rows);
  }
}

