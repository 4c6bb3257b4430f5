"use strict";
// Users' text reaches the document only as text nodes.
const PAGE = 20, PRINTED = 500, BOXES = 40, ACROSS = 4, EXPOSURES = 3, PRINTED_ROWS = 8;
const WIDTH = 190, GAP = 20, DROP = 44;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const engrams = data.engrams.map(
  ([id, tenant, author, agent, seq, time, visibility, parents, erased, text, source, reasoning, marks, key, reason, step]) =>
    ({ id, tenant, author, agent, seq, time, visibility, parents, erased, text, source, reasoning, marks, key, reason, step }));
const count = (n) => n.toLocaleString("en");
const clock = (time) => time.replace("T", " ").replace("Z", "");
const clip = (text, n) => text.length > n ? text.slice(0, n - 1).toWellFormed() + "…" : text;
const wording = (e) => e.text ?? (e.erased === null ? "(text not shown)" : "(erased)");
// A tenant is its name, or if it is another operator's, its name and that operator's.
const nameOf = (tenant) => Array.isArray(tenant) ? tenant[0] : tenant;
const peerOf = (tenant) => Array.isArray(tenant) ? tenant[1] : null;
const HEIGHT = engrams.some((e) => peerOf(e.tenant)) ? 92 : 74;

function label(cell, operator) {
  const span = cell.appendChild(document.createElement("span"));
  span.className = "operator";
  span.append(operator);
}

function fill(cell, kind, value) {
  if (kind) cell.className = kind;
  if (value === null) return;
  if (kind === "peer") return label(cell, value);
  if (Array.isArray(value)) {
    cell.append(clip(nameOf(value), 300) + "\n");
    return label(cell, peerOf(value));
  }
  if (kind !== "engram") return cell.append(kind === "time" ? clock(value) : clip(`${value}`, 300));
  const link = cell.appendChild(document.createElement("a"));
  link.href = "#" + engrams[value].id;
  link.textContent = engrams[value].id.slice(0, 8);
}

// A table that holds one page of its rows. Returns the function that gives it rows.
function listing(box) {
  const kinds = [...box.querySelectorAll("th")].map((heading) => heading.dataset.kind);
  const [search, back, next] = box.querySelectorAll("input, button");
  let rows = [], found = [], start = 0;
  const searched = (value, i) => value === null ? "" : kinds[i] === "engram" ? engrams[value].id
    : kinds[i] === "time" ? clock(value) : `${value}`.toLowerCase();
  function show(from, size) {
    const body = box.querySelector("tbody"), shown = found.slice(from, from + size);
    body.replaceChildren();
    for (const row of shown) {
      const line = body.insertRow();
      row.forEach((value, i) => fill(line.insertCell(), kinds[i], value));
    }
    box.querySelector("table").hidden = !found.length;
    box.querySelector(".controls").hidden = rows.length <= PAGE;
    box.querySelector("[role=status]").textContent = !rows.length ? "None."
      : shown.length === rows.length ? ""
      : (found.length ? `Rows ${count(from + 1)} to ${count(from + shown.length)} of ${count(found.length)}` : "No rows")
        + (search.value ? ` that match “${search.value}”.` : ".");
    back.disabled = from === 0;
    next.disabled = from + size >= found.length;
  }
  search.oninput = () => {
    const query = search.value.trim().toLowerCase();
    found = query ? rows.filter((row) => row.some((v, i) => searched(v, i).includes(query))) : rows;
    show(start = 0, PAGE);
  };
  back.onclick = () => show(start -= PAGE, PAGE);
  next.onclick = () => show(start += PAGE, PAGE);
  addEventListener("beforeprint", () => show(found.length > PRINTED ? start : 0, PRINTED));
  addEventListener("afterprint", () => show(start, PAGE));
  return (given) => { rows = given; search.value = ""; search.oninput(); };
}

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
function layers(nodes, edges) {
  const rows = [];
  for (let left = nodes; left.length;) {
    const free = left.filter((n) => !edges.some(([from, to]) => to === n && left.includes(from)));
    const row = (free.length ? free : left).slice(0, ACROSS);
    rows.push(row);
    left = left.filter((n) => !row.includes(n));
  }
  return rows;
}

function shape(parent, name, attributes, text = "") {
  const made = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", name));
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(text);
  return made;
}

function drawBox(svg, index, [x, y], isRoot) {
  const e = engrams[index];
  const box = shape(svg, "a", {
    href: "#" + e.id, class: `${e.agent === null ? "" : "own"} ${isRoot ? "root" : ""} ${e.erased ? "erased" : ""}`,
    transform: `translate(${x - WIDTH / 2} ${y})`,
  });
  shape(box, "title", {}, `${nameOf(e.tenant)}\n${e.author}\n${clip(wording(e), 300)}`);
  shape(box, "rect", { width: WIDTH, height: HEIGHT, rx: 6 });
  const place = e.parents === null ? "trail ends here" : `entry ${e.seq}`;
  [nameOf(e.tenant), `agent: ${e.author}`, wording(e), `${e.id.slice(0, 8)} · ${place}`].forEach((line, i) => {
    const text = shape(box, "text", { x: 9, y: 17 + 16 * i }, clip(line, 40));
    for (let n = 39; text.getComputedTextLength() > WIDTH - 16; n--) text.textContent = clip(line, n);
  });
  if (!peerOf(e.tenant)) return;
  shape(box, "rect", { class: "band", x: 4, y: 72, width: WIDTH - 8, height: 16, rx: 3 });
  shape(box, "text", { class: "band", x: 9, y: 84 }, peerOf(e.tenant));
}

function draw(nodes, edges) {
  const rows = layers(nodes, edges), places = new Map();
  const inner = Math.max(...rows.map((row) => row.length)) * (WIDTH + GAP);
  const width = inner + 2 * GAP, height = rows.length * (HEIGHT + DROP) - DROP + 4;
  rows.forEach((row, r) => row.forEach((node, c) =>
    places.set(node, [width / 2 + (c - (row.length - 1) / 2) * (WIDTH + GAP), 2 + r * (HEIGHT + DROP)])));
  byId("graph").replaceChildren();
  const svg = shape(byId("graph"), "svg", { width, height, viewBox: `0 0 ${width} ${height}` });
  const head = { id: "head", refX: 6, refY: 3, markerWidth: 6, markerHeight: 6, orient: "auto" };
  shape(shape(svg, "marker", head), "path", { d: "M0 0L6 3L0 6z" });
  edges.forEach(([from, to, kind], i) => {
    const [x1, top] = places.get(from), [x2, y2] = places.get(to), y1 = top + HEIGHT;
    const bend = (xa, ya, xb) => `C${xa} ${ya + 22} ${xb} ${ya + 10} ${xb} ${ya + DROP - 8}v8`;
    // An arrow that skips a row goes round the side: behind a box it would seem to start there.
    const margin = 4 + (i % 4) * 6, side = x2 < width / 2 ? margin : width - margin;
    const route = y2 - y1 === DROP ? bend(x1, y1, x2)
      : `${bend(x1, y1, side)}V${y2 - DROP}${bend(side, y2 - DROP, x2)}`;
    shape(svg, "path", { d: `M${x1} ${y1}${route}`, class: kind, "marker-end": "url(#head)" });
  });
  for (const [node, place] of places) drawBox(svg, node, place, node === nodes[0]);
}

function describe(e) {
  return [
    `Engram ${e.id}`,
    peerOf(e.tenant) && `From another operator: ${peerOf(e.tenant)}`,
    e.seq === null ? `Tenant: ${nameOf(e.tenant)}. Its author and sources are not in the bundles.`
      : `Written by ${e.author} of ${nameOf(e.tenant)} at entry ${e.seq}, ${clock(e.time)}. Last known class: ${e.visibility}.`,
    e.erased ?? (e.marks && `It is ${e.marks}.`),
    e.key && `Filed under the name: ${e.key}`,
    e.text && `Text: ${e.text}`,
    e.source && `Source, as its author gave it: ${e.source}`,
    e.reason && `Why its author merged its sources: ${e.reason}`,
    e.step && `Written within the reasoning step at entry ${e.step}.`,
    e.reasoning && `Reasoning, as its author gave it: ${e.reasoning}`,
    e.agent === null && "What its author had been handed is in another tenant's log.",
  ].filter(Boolean).join("\n");
}

function graph(root, mostRows) {
  const ancestors = ancestry(root), exposed = exposures(root);
  const nearest = [...ancestors.keys()].slice(0, BOXES);
  const seen = exposed.slice(0, EXPOSURES).map(([, e]) => e);
  for (;; nearest.pop()) {
    const nodes = [...new Set([...nearest, ...seen])];
    const edges = nearest.flatMap((child) => (engrams[child].parents ?? [])
      .filter((parent) => nodes.includes(parent)).map((parent) => [child, parent, "cited"]));
    edges.push(...seen.map((e) => [root, e, "exposed-to"]));
    if (layers(nodes, edges).length > mostRows) continue;
    const more = ancestors.size - nearest.length + exposed.length - seen.length;
    byId("left-out").textContent = more ? `The table below lists ${count(more)} more that are not drawn.` : "";
    return draw(nodes, edges);
  }
}

let chosen = null;
function trace(root) {
  const ancestors = ancestry(root), exposed = exposures(root);
  graph(chosen = root, Infinity);
  byId("chosen").textContent = describe(engrams[root]);
  const row = (i, relation) => [i, relation, engrams[i].tenant, engrams[i].author, wording(engrams[i])];
  tables.ancestors([
    ...[...ancestors].slice(1).map(([i, steps]) => row(i, steps > 1 ? `cited, ${count(steps)} steps back` : "cited")),
    ...exposed.map(([at, i]) => row(i, `exposed to, at entry ${at}`)),
  ]);
}

function follow() {
  const id = location.hash.slice(1), index = engrams.findIndex((e) => e.id === id);
  if (index < 0) return;
  trace(index);
  byId("lineage").scrollIntoView();
}

data.tables.engrams = engrams.map((e, i) =>
  [i, e.tenant, e.author, e.erased ? "erased" : e.marks ? `${e.visibility}; ${e.marks}` : e.visibility, wording(e)]);
data.tables.shared = data.tables.shared.map((i) => [i, engrams[i].visibility, wording(engrams[i])]);
const tables = {};
for (const box of document.querySelectorAll(".listing")) {
  const name = box.dataset.table;
  (tables[name] = listing(box))(data.tables[name] ?? []);
}
// It opens on the latest engram that cites another tenant, or failing that, anything.
const opening = data.tables.out.at(-1)?.[4] ?? engrams.findLastIndex((e) => e.parents?.length);
if (engrams.length) trace(Math.max(opening, 0));
// A taller graph would have to shrink past reading to fit on a page.
addEventListener("beforeprint", () => chosen !== null && graph(chosen, PRINTED_ROWS));
addEventListener("afterprint", () => chosen !== null && graph(chosen, Infinity));
addEventListener("hashchange", follow);
follow();
