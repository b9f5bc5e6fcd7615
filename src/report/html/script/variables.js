// The globals and each thread's frames, with what the current step changed.

const MAX_CELLS = 40;
const MAX_FRAMES = 12;
/** A longer value is shown below its name. */
const MAX_NARROW_VALUE_LENGTH = 24;

/**
 * The first `maxCount` cells, and all changed cells unless the group is new.
 * @param {Group} group
 * @param {number} maxCount
 */
function selectVisibleCells(group, maxCount) {
  const cells = group.cells.filter((cell, index) => index < maxCount || (cell.isChanged && !group.isNew));
  return { cells, omissionNote: group.cells.length > cells.length && `… ${formatNumber(group.cells.length)} in all` };
}

/**
 * An inline summary of `object`.
 * @param {Group} object
 * @param {Player} player
 * @returns {Child[]}
 */
function renderObjectSummary(object, player) {
  const { cells, omissionNote } = selectVisibleCells(object, 16);
  if (cells.length === 0) return [createHtml("span", object.hasShrunk ? "changed" : "dim", [object.head && getContentText(object.head.content) === "lock" ? "free" : "empty"])];
  const items = cells.flatMap((cell, index) => {
    const isPlain = cell.label === "" || cell.label === `[${index}]`;
    const separator = index > 0 && (cell.label.startsWith("[") ? ", " : createHtml("br", ""));
    return [separator, !isPlain && createHtml("span", "dim", [`${cell.label} `]), renderCellValue(cell, player)];
  });
  return cells[0].label === "[0]" ? ["[", ...items, omissionNote && `, ${omissionNote}`, "]"] : items;
}

/**
 * @param {Group} group
 * @param {StateView} state
 * @param {Player} player
 */
function renderVariableTable(group, state, player) {
  const { cells, omissionNote } = selectVisibleCells(group, 10 * MAX_CELLS);
  const rows = cells.flatMap((cell) => {
    // For an object named after its variable, show its content instead of `forks = forks`.
    const object = getContentText(cell.content) === cell.label ? state.get(getReferents(cell.content)[0]) : undefined;
    const isCollection = (object?.cells[0] ?? cell).content.parts.length > 1;
    const old = cell.before?.parts.length === 1 && !isCollection && createHtml("s", "", [truncateText(getContentText(cell.before), 40)]);
    const name = createButton("plain", cell.label, () => player.filterBy(cell.variable));
    const isWide = getContentText((object?.cells[0] ?? cell).content).length > MAX_NARROW_VALUE_LENGTH;
    return [name, createHtml("div", isWide ? "wide" : "", object ? renderObjectSummary(object, player) : [renderCellValue(cell, player), old])];
  });
  return createHtml("div", "cells", [...rows, omissionNote && createHtml("span", "", [omissionNote])]);
}

/**
 * @param {StateView} state
 * @param {Player} player
 */
function drawVariables(state, player) {
  const globals = [...state.values()].find((group) => group.kind === "globals");
  const stacks = [...getCallStacks(state)].flatMap(([thread, frames]) => [
    ...frames.slice(0, MAX_FRAMES).flatMap((frame, index) => {
      const span = frame.head?.content.span ?? null;
      const body = frame.head ? getContentText(frame.head.content) : "";
      const location = createHtml("span", "dim", [frames.length === 1 ? " " : ` ${index === 0 ? "in" : "from"} ${body}, `]);
      const heading = createHtml("h3", index > 0 ? "caller" : "", [index === 0 && createThreadLabel(thread), location]);
      if (span !== null) location.append(player.source.createLink(span));
      return [heading, renderVariableTable(frame, state, player)];
    }),
    frames.length > MAX_FRAMES && createHtml("p", "dim", [`… ${formatNumber(frames.length)} frames in all`]),
  ]);
  const pane = setChildren(getElement("variables"), [globals ? renderVariableTable(globals, state, player) : null, ...stacks]);
  scrollToFirstChange(pane);
}
