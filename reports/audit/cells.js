"use strict";
// Draws the cells that page_cells.py makes. Users' text reaches the document only as text nodes.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const nameBadges = JSON.parse(byId("name-badges").textContent);
const names = data.names.map(([text, ids, operator], i) => ({ text, ids, operator, badges: nameBadges[i] }));
const engrams = data.engrams.map(([id, tenant, author, agent, seq, time, visibility, parents, rare]) =>
  ({ id, tenant, author, agent, seq, time, visibility, parents, ...rare }));
const count = (n) => n.toLocaleString("en");
const clock = (time) => time.replace("T", " ").replace("Z", "");
const keyName = (vkey) => vkey.split("+")[0];
const wording = (e) => e.text ?? (e.erased ? "(erased)" : "(text not shown)");

function add(parent, tag, className = "", ...children) {
  const made = parent.appendChild(document.createElement(tag));
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// Only a run too long for any column may be broken. Ordinary words stay whole.
function putWritten(parent, tag, className, written, badges) {
  const box = add(parent, tag, className);
  box.classList.toggle("long", /\S{28}/.test(written));
  for (const [shown, code, title] of badges ?? [[written]]) {
    box.append(shown);
    if (code) Object.assign(add(box, "abbr", "char", code), { title, dir: "ltr" });
  }
  return box;
}

function putName(parent, { text, ids, operator, badges }) {
  if (text) putWritten(parent, "bdi", "name", text, badges);
  else add(parent, "i", "", ids.length ? `unnamed ${ids[0].slice(0, 8)}` : "not known");
  if (operator) put(parent, [" ", { operator }]);
}

function putText(parent, { text, badges }) {
  const quote = putWritten(parent, "blockquote", "text", text, badges);
  if (text.length <= 400 && text.split("\n", 8).length < 8) return;
  const button = add(parent, "button", "unfold");
  button.onclick = () => { button.textContent = quote.classList.toggle("folded") ? "Show all" : "Show less"; };
  button.onclick();
}

function putEngram(parent, e) {
  const whole = add(parent, "span", "engram");
  add(whole, "a", "id", e.id.slice(0, 8)).href = "#" + e.id;
  if (e.erased || e.withdrawn) whole.append(" ", add(whole, "b", "tag", e.erased ? "erased" : "withdrawn"));
}

function put(parent, cell) {
  if (cell === null || cell === undefined) return;
  if (typeof cell !== "object") parent.append(cell);
  else if (Array.isArray(cell)) cell.forEach((part) => put(parent, part));
  else if ("name" in cell) putName(parent, names[cell.name]);
  else if ("text" in cell) putText(parent, cell);
  else if ("engram" in cell) putEngram(parent, engrams[cell.engram]);
  else if ("operator" in cell) add(parent, "span", "operator", keyName(cell.operator));
  else if ("id" in cell) add(parent, "span", "id", cell.id.slice(0, 8));
  else if ("key" in cell) add(parent, "span", "id long", cell.key);
}

