// Decides which rows a search finds. It reads what was written, and not the badges.
const folded = new Map();

// Without letter case, accents, invisible characters, or the T and Z of a CSV's times.
function fold(text) {
  if (!folded.has(text)) {
    folded.set(text, text.replace(/\p{Default_Ignorable_Code_Point}/gu, "").normalize("NFKC")
      .toLowerCase().toUpperCase().toLowerCase().normalize("NFD").replace(/[\u0300-\u036f]/g, "")
      .normalize("NFC").replaceAll("ς", "σ")
      .replace(/\s+/g, " ").replace(/(\d{4}-\d\d-\d\d)t/g, "$1 ").replace(/(:\d\d)(z|\+00:00| utc)/g, "$1"));
  }
  return folded.get(text);
}

// A cell as one line of text, so that a search may run from the page's words into a name.
function wordsOf(cell) {
  if (cell === null || cell === undefined) return "";
  if (typeof cell !== "object") return `${cell}`;
  if (Array.isArray(cell)) return cell.map(wordsOf).join("");
  if ("name" in cell) return names[cell.name].text;
  return cell.text ?? ("engram" in cell && engrams[cell.engram].erased ? "erased" : "");
}

function idsOf(part) {
  if ("name" in part) return [...names[part.name].ids, names[part.name].operator];
  if ("ids" in part) return part.ids.map((id) => engrams[id]?.id ?? id);
  return [engrams[part.engram]?.id ?? part.operator ?? part.id ?? part.key];
}

function searchFor(query) {
  // Quotes, a link's # and a spreadsheet's guarding apostrophe come along when one copies.
  const wanted = fold(query).trim().replace(/^["“„](.+)["”“]$/, "$1").replace(/^(#|'(?=[=+@-]))/, "");
  const [, isEntry, digits] = wanted.match(/^(entry )?(\d[\d,]*)$/) ?? [];
  const number = digits && Number(digits.replaceAll(",", ""));
  const asNumber = digits && new RegExp(`${isEntry ? "entry " : "(?<![\\w:-])"}${number}(?![\\w:])`);
  // A few characters would be somewhere in almost every id.
  const isId = (id) => Boolean(id) && (wanted.length >= 8 ? id.toLowerCase().includes(wanted)
    : wanted.length >= 4 && !digits && id.startsWith(wanted));
  // The page's words give an operator by the name with which its key begins.
  const words = wanted.replace(/^(engramgate\/[0-9a-f]{16})\+[0-9a-f]{8}\+\S+$/, "$1");
  const hasText = (cell) => fold(wordsOf(cell)).includes(words);

  function inParts(cell) {
    if (cell === null || cell === undefined) return false;
    if (typeof cell !== "object") return Boolean(digits) && asNumber.test(cell);
    if (Array.isArray(cell)) return cell.some(inParts);
    const key = engrams[cell.engram]?.key;
    return idsOf(cell).some(isId) || (Boolean(digits) && hasText(cell)) || (key !== undefined && hasText(key));
  }

  // The rows of the entry with that number come first.
  function among(rows, kinds) {
    if (!wanted) return rows;
    const seq = kinds.indexOf("seq");
    const inCell = (cell, i) => digits ? i !== seq && inParts(cell) : hasText(cell) || inParts(cell);
    const isExact = (row) => Boolean(digits) && row[seq] === number;
    return [...rows.filter(isExact), ...rows.filter((row) => !isExact(row) && row.some(inCell))];
  }
  return { among, engram: wanted.length >= 8 ? engrams.findIndex((e) => e.id.startsWith(wanted)) : -1 };
}

