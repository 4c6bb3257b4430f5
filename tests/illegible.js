// What a reader could not make out on a page, as a list of sentences.
() => {
  const faults = [];
  const boxes = "html, .listing, .listing .text, #chosen .text, .scrolls";
  for (const box of document.querySelectorAll(boxes))
    if (box.scrollWidth > box.clientWidth + 1)
      faults.push(`cut off: ${box.id || box.textContent.trim().slice(0, 40)}`);

  const words = /(?<![\w\xc0-\u052f])[\w\xc0-\u052f]{2,27}\b/g;
  for (const cell of document.querySelectorAll("td, th")) {
    const walker = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
    for (let node; (node = walker.nextNode()); )
      for (const word of node.data.matchAll(words)) {
        const range = new Range();
        range.setStart(node, word.index);
        range.setEnd(node, word.index + word[0].length);
        if (new Set([...range.getClientRects()].map((line) => line.y)).size > 1)
          faults.push(`broken word: ${word[0]}`);
      }
  }

  // matplotlib draws a label at 100 points, and scales it down.
  for (const image of document.images) {
    const svg = atob(image.currentSrc.split(",")[1]);
    const zoom = image.clientWidth / svg.match(/viewBox="0 0 ([\d.]+)/)[1];
    const labels = [...svg.matchAll(/<g [^>]*scale\(([\d.]+) -/g)];
    const smallest = Math.min(...labels.map((label) => 100 * label[1] * zoom));
    if (!labels.length || smallest < 10) faults.push(`labels of ${smallest} px: ${image.alt}`);
  }
  return faults;
}
