// Fills the tables, and keeps the chosen engram in step with the browser's history.
function describe(e) {
  const panel = byId("chosen"), operator = names[e.tenant.name].operator;
  const tenant = (line) => putName(line, { ...names[e.tenant.name], operator: null });
  const say = (...parts) => put(add(panel, "div", "line"), parts);
  panel.replaceChildren();
  say("Engram ", { key: e.id });
  if (e.erased) put(add(panel, "div", "line tombstone"), e.erased);
  if (operator) say("From another operator: ", { operator });
  const origin = add(panel, "div", "line");
  put(origin, e.seq === null ? "Tenant: " : ["Written by ", e.author, " of "]);
  tenant(origin);
  put(origin, e.seq === null ? ". Its author and sources are not in the bundles."
    : [` at entry ${e.seq}, ${clock(e.time)}. Last known class: `, e.visibility, "."]);
  if (e.standing && !e.erased) say("Its owner's consent: ", e.standing);
  if (e.marks && !e.erased) say(`It is ${e.marks}.`);
  if (e.key) say("Filed under the name: ", e.key);
  if (e.text) say("Text:", e.text);
  if (e.source) say("Source, as its author gave it:", e.source);
  if (e.reason) say("Why its author merged its sources:", e.reason);
  if (e.step) say(`Written within the reasoning step at entry ${e.step[0]}.`);
  if (e.reasoning && e.erased) {
    say("The step's reasoning still shows, because a step is a record of its own, and erasing an engram does not erase it. ",
      "To remove it, the tenant must erase the step too. The command “engramgate store erase” takes the step's id, which is ",
      { key: e.step[1] }, ". Bundles and reports that were made before then will still hold the reasoning.");
  }
  if (e.reasoning) say("Reasoning, as its author gave it:", e.reasoning);
  if (e.agent === null) say("What its author had been served is in another tenant's log.");
}

// What finds an engram's row besides its cells.
function behind(e) {
  return [{ ids: [...e.parents ?? [], ...e.step?.slice(1) ?? []] }, e.time, e.erased, e.source, e.reason];
}

let chosen = null;
function trace(root) {
  if (root === chosen) return;
  graph(chosen = root);
  describe(engrams[root]);
  const row = (i, relation, e = engrams[i]) => [{ engram: i }, relation, e.tenant, e.author, wording(e), ...behind(e)];
  tables.ancestors.fill([
    ...[...ancestry(root)].slice(1).map(([i, steps]) => row(i, steps > 1 ? `cited, ${count(steps)} steps back` : "cited")),
    ...exposures(root).map(([at, i]) => row(i, `exposed to, at entry ${at}`)),
  ]);
}

// Each place in the history remembers its engram, also where its address names a section.
function follow() {
  const remembered = history.state?.engram, id = location.hash.slice(1);
  const named = engrams.findIndex((e) => e.id === id);
  const index = named >= 0 ? named : engrams.findIndex((e) => e.id === remembered);
  trace(index >= 0 ? index : chosen ?? opening());
  history.replaceState({ engram: engrams[chosen].id }, "");
  if (named >= 0 && !remembered) byId("lineage").scrollIntoView();
}

// The latest engram that cites another tenant, or failing that, anything.
function opening() {
  return data.tables.out.at(-1)?.[4].engram ?? Math.max(engrams.findLastIndex((e) => e.parents?.length), 0);
}

const engramRows = (indexes, cells) => indexes.map((i) => [{ engram: i }, ...cells(engrams[i]), ...behind(engrams[i])]);
const classOf = (e) => e.erased ? "erased" : e.marks ? [e.visibility, `; ${e.marks}`] : e.visibility;
data.tables.engrams = engramRows([...engrams.keys()], (e) => [e.seq, e.tenant, e.author, classOf(e), wording(e)]);
data.tables.shared = engramRows(data.tables.shared, (e) => [e.visibility, wording(e)]);
data.tables.sources = engramRows(data.tables.sources, (e) => [e.tenant, e.standing]);
for (const box of document.querySelectorAll(".listing")) {
  (tables[box.dataset.table] = new Listing(box)).fill(data.tables[box.dataset.table] ?? []);
}
byId("find").oninput = ({ target: { value } }) => {
  byId("found").replaceChildren();
  if (!value.trim()) return;
  pointElsewhere(byId("found"), value);
  tellOfEngram(byId("found"), value);
};
if (engrams.length) {
  let across = boxesAcross();
  addEventListener("resize", () => across !== (across = boxesAcross()) && !matchMedia("print").matches && graph(chosen));
  // A taller graph would have to shrink past reading to fit on a page.
  addEventListener("beforeprint", () => graph(chosen, PRINTED_ACROSS, PRINTED_ROWS));
  addEventListener("afterprint", () => graph(chosen));
  addEventListener("popstate", follow);
  // A link to the present address changes nothing in the history, and should still lead there.
  addEventListener("click", ({ target }) => {
    if (target.closest("a")?.getAttribute("href") === `#${engrams[chosen].id}`) byId("lineage").scrollIntoView();
  });
  follow();
}
