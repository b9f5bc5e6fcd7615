// The time line of a history that is not linearizable: a row for each thread, and a bar for each call.

/**
 * @param {HistoryCall} call
 * @param {number} row
 * @param {number} eventCount
 * @param {Player | null} player
 */
function renderHistoryCall({ thread, text, outcome, call, end, isFailing }, row, eventCount, player) {
  const bar = createHtml("div", ["call", isFailing && "failing", !end && "pending"].filter(Boolean).join(" "), [
    createButton("plain", text, () => player?.goTo(call.step)),
    end ? createButton("plain", `${isFailing ? "✗ " : ""}${outcome}`, () => player?.goTo(end.step)) : createHtml("span", "", ["pending"]),
  ]);
  // The first column holds the threads' names.
  bar.style.gridArea = `${row + 1} / ${call.event + 2} / auto / ${(end ? end.event + 1 : eventCount) + 2}`;
  return applyThreadColour(thread, bar);
}

/**
 * @param {CallHistory} history
 * @param {Player | null} player
 */
function renderHistory({ calls, explanation }, player) {
  const threads = [...new Set(calls.map((call) => call.thread))];
  const eventCount = calls.length + calls.filter((call) => call.end).length;
  const cells = threads.flatMap((thread, row) => {
    const label = createThreadLabel(thread);
    label.style.gridArea = `${row + 1} / 1`;
    return [label, ...calls.filter((call) => call.thread === thread).map((call) => renderHistoryCall(call, row, eventCount, player))];
  });
  const grid = createHtml("div", "history", cells);
  grid.style.gridTemplateColumns = `max-content repeat(${eventCount}, minmax(10px, auto))`;
  grid.role = "group";
  grid.ariaLabel = "Calls and returns by thread";
  return createHtml("div", "", [grid, createHtml("p", "bad explanation", [`✗ ${explanation}`])]);
}
