// The pane that describes the violation at the end of the trail.

const MAX_LISTED_THREADS = 64;
/** Matches a line that ends with the step that added or read its value: the rest of the line, the sender and the step. */
const STEP_REFERENCE = /^(.*) \((?:added by (.+#\d+)|as read) in step (\d+)\)$/;

/** @param {string} line */
function hasSender(line) {
  return STEP_REFERENCE.exec(line)?.[2] !== undefined;
}

/**
 * @param {RacingAccess} access
 * @param {string} variable
 * @param {SourcePane} source
 */
function renderRacingAccess({ thread, span, writes, isAtomic, holds, step }, variable, source) {
  const locks = holds.length > 0 ? `holds ${holds.join(", ")}` : "holds no lock";
  return applyThreadColour(thread, createHtml("div", "access", [
    createHtml("p", "", [createThreadLabel(thread), writes ? " writes " : " reads ", createHtml("code", "", [variable])]),
    createHtml("p", "", [source.createLink(span), createHtml("br", ""), createHtml("code", "", [page.spans[span].excerpt])]),
    createHtml("div", "dim", [step === null ? locks : `in step ${step}`, isAtomic && "; is atomic"]),
  ]));
}

/**
 * Renders a line of a step or a failure, with a link for its `STEP_REFERENCE`.
 * @param {string} line
 * @param {Player | null} player
 * @returns {Child[]}
 */
function renderStepLinks(line, player) {
  const [, text, thread, step] = STEP_REFERENCE.exec(line) ?? [];
  if (!player || !step) return renderInlineCode(line);
  const link = createButton("plain link", `step ${step}`, () => player.goTo(Number(step)));
  return [...renderInlineCode(text), " ", createHtml("span", "origin", [...(thread ? ["(added by ", createThreadLabel(thread)] : ["(as read"]), " in ", link, ")"])];
}

/** @param {Player} player */
function renderLoopNote(player) {
  const start = player.finding.loopStart;
  const last = player.cursor.lastStep;
  if (start === null) return null;
  if (start === last) return createHtml("p", "", ["No thread can go on, so the last state stays for ever."]);
  const steps = start + 1 === last ? `Step ${last}` : `Steps ${start + 1} to ${last}`;
  return createHtml("p", "", [createButton("plain link", steps, () => player.goTo(start + 1)), " can repeat for ever."]);
}

/**
 * @param {Finding} finding
 * @param {SourcePane} source
 * @param {Player | null} player
 */
function drawFinding({ isViolation, message, span, values, remarks, threads, race, history }, source, player) {
  const statuses = threads.slice(0, MAX_LISTED_THREADS).map(({ name, status }) => [createThreadLabel(name), " ", ...renderInlineCode(status)]);
  const subformulaNotes = remarks.map(([after, scope, text]) => [createButton("plain link", scope, () => player?.goTo(after)), ", ", ...renderInlineCode(text)]);
  getElement("finding-heading").textContent = isViolation ? "Violation" : "The end of the run";
  setChildren(getElement("finding"), [
    createHtml("p", isViolation ? "message" : "", renderInlineCode(message)),
    span !== null && createHtml("p", "", [source.createLink(span), " ", createHtml("code", "", [page.spans[span].excerpt])]),
    player && renderLoopNote(player),
    history && renderHistory(history, player),
    race && createHtml("div", "accesses", race.accesses.map((access) => renderRacingAccess(access, race.variable, source))),
    race?.cause ? createHtml("p", "", [race.cause]) : null,
    renderWaitForGraph(threads),
    createHtml("ul", "", values.toSorted((a, b) => Number(hasSender(b)) - Number(hasSender(a))).map((variable) => createHtml("li", "mono", renderStepLinks(variable, player)))),
    createHtml("ul", "", [...subformulaNotes, ...statuses].map((parts) => createHtml("li", "", parts))),
    ...(player ? renderOverview(source) : []),
  ]);
}

/**
 * The spans to highlight in the last state: the failure, the blocked threads and the racing accesses.
 * @param {Finding} finding
 */
function getFaultSpans({ span, threads, race }) {
  const blockedThreads = threads.filter((thread) => thread.awaits.length > 0);
  return [span, ...[...blockedThreads, ...(race?.accesses ?? [])].map((threadOrAccess) => threadOrAccess.span)].filter((faultSpan) => faultSpan !== null);
}
