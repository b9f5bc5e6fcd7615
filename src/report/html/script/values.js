// A cell's value, with the elements that the current step added or removed.

/** A larger collection shows this many of its first and of its changed elements, until it is expanded. */
const MAX_SHOWN_ELEMENTS = 24;

/**
 * @param {Cell} cell
 * @param {Player} player
 */
function renderCellValue(cell, player) {
  const { content, before } = cell;
  const addedIndices = before ? findUnmatchedElements(content, before) : [];
  const removed = before ? findUnmatchedElements(before, content).map((index) => before.parts[index][1]) : [];
  const isExpanded = player.expandedVariables.has(cell.variable);
  const maxCount = isExpanded ? Infinity : MAX_SHOWN_ELEMENTS;
  /** @param {number} count */
  const createExpander = (count) => createButton("plain link", `… ${formatNumber(count)} more`, () => player.toggleExpansion(cell.variable));

  const added = new Set(addedIndices);
  const shownAdded = new Set(addedIndices.slice(0, maxCount));
  /** @type {Child[]} */
  const children = [];
  let hiddenCount = 0;
  content.parts.forEach(([text, element], index) => {
    if (element !== null && index >= maxCount && !shownAdded.has(index)) return void hiddenCount++;
    if (hiddenCount > 0) children.push(" ", createExpander(hiddenCount));
    hiddenCount = 0;
    children.push(text, element !== null && createHtml(added.has(index) ? "ins" : "span", "element", [element]));
  });
  children.push(...removed.slice(0, MAX_SHOWN_ELEMENTS).flatMap((element) => [" ", createHtml("del", "element", [element])]));
  if (removed.length > MAX_SHOWN_ELEMENTS) children.push(` … ${formatNumber(removed.length)} removed in all`);
  if (isExpanded && content.parts.length > MAX_SHOWN_ELEMENTS + 1) {
    children.push(" ", createButton("plain link", "show fewer", () => player.toggleExpansion(cell.variable)));
  }

  const hasMarkedElements = added.size + removed.length > 0;
  const value = createHtml("span", cell.isChanged && !hasMarkedElements ? "value changed" : "value", children);
  value.classList.toggle("racing", player.isAtEnd && cell.variable === player.finding.race?.variable);
  if (before && !hasMarkedElements) value.title = `was ${truncateText(getContentText(before), 400)}`;
  return value;
}

/**
 * Scrolls `pane` to the first value that the current step changed.
 * @param {HTMLElement} pane
 */
function scrollToFirstChange(pane) {
  const changed = pane.querySelector(".value.changed, .name.changed, .cells .changed, ins, del");
  for (const element of [changed?.closest(".object"), changed]) scrollToVisible(pane, element);
}
