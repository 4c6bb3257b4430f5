// Tables that hold one page of their rows at a time.
const PAGE = 20, PRINTED = 5000;
const tables = {};

function pointElsewhere(status, query, own) {
  const search = searchFor(query);
  const others = Object.values(tables).filter((table) => table !== own)
    .map((table) => [table, search.among(table.rows, table.kinds).length]).filter(([, found]) => found);
  status.append(others.length ? " Found in:" : own ? " No other table has a match." : "No table has a match.");
  for (const [table, found] of others) {
    status.append(" ");
    add(status, "button", "", `${table.label} (${count(found)})`).onclick = () => table.lookFor(query);
  }
}

// An id also finds rows about other engrams, so the reader is told of this one itself.
function tellOfEngram(status, query) {
  const index = searchFor(query).engram, e = engrams[index];
  if (e) put(add(status, "span", "about"), ["Engram ", { engram: index }, ": ", e.erased ?? e.standing ?? "Not erased."]);
}

class Listing {
  constructor(box) {
    const headings = [...box.querySelectorAll("th")];
    Object.assign(this, { box, label: box.dataset.label, rows: [], found: [], start: 0 });
    this.kinds = headings.map((heading) => heading.dataset.kind);
    this.headings = headings.map((heading) => heading.textContent);
    [this.input, this.back, this.next] = box.querySelectorAll("input, button");
    this.input.oninput = () => this.search();
    this.back.onclick = () => this.show(this.start -= PAGE, PAGE);
    this.next.onclick = () => this.show(this.start += PAGE, PAGE);
    addEventListener("beforeprint", () => this.show(this.found.length > PRINTED ? this.start : 0, PRINTED));
    addEventListener("afterprint", () => this.show(this.start, PAGE));
  }

  fill(rows) {
    this.rows = rows;
    this.input.value = "";
    this.search();
  }

  search() {
    this.found = searchFor(this.input.value).among(this.rows, this.kinds);
    this.show(this.start = 0, PAGE);
  }

  lookFor(query) {
    this.input.value = query;
    this.search();
    this.input.focus();
    this.box.scrollIntoView({ block: "center" });
  }

  show(from, size) {
    const { box, rows, found } = this, body = box.querySelector("tbody"), shown = found.slice(from, from + size);
    body.replaceChildren();
    for (const row of shown) {
      const line = add(body, "tr");
      this.kinds.forEach((kind, i) => {
        const cell = add(line, "td", kind), value = kind === "time" ? clock(row[i]) : row[i];
        cell.dataset.heading = this.headings[i];
        if (kind === "time") value.split(" ").forEach((half, n) => cell.append(n ? " " : "", add(cell, "span", "", half)));
        else if (value !== null && value?.length !== 0) put(add(cell, "div"), value);
      });
    }
    box.querySelector("table").hidden = !found.length;
    box.querySelector(".controls").hidden = !rows.length;
    this.back.hidden = this.next.hidden = found.length <= PAGE;
    this.back.disabled = from === 0;
    this.next.disabled = from + size >= found.length;
    this.tell(from, shown.length, size === PRINTED);
  }

  tell(from, shown, isPrinted) {
    const { rows, found } = this, status = this.box.querySelector("[role=status]"), query = this.input.value.trim();
    const range = `Rows ${count(from + 1)} to ${count(from + shown)} of ${count(found.length)}`;
    if (!rows.length) status.textContent = this.box.dataset.empty;
    else if (!query) status.textContent = shown < rows.length ? `${range}.` : "";
    else {
      status.textContent = found.length ? `${range} that match ` : "No rows in this table match ";
      putWritten(status, "bdi", "name", query.replace(/\p{Bidi_Control}/gu, ""));
      status.append(`. It has ${count(rows.length)} in all.`);
      if (!found.length) pointElsewhere(status, query, this);
      tellOfEngram(status, query);
    }
    if (isPrinted && shown < found.length) status.append(" The CSV files beside the report hold the rest.");
  }
}

