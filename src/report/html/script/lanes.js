// The trail, with a lane for each thread. Only visible rows are rendered, so the DOM size is independent of its length.

const ROW_HEIGHT = 44;
/** Browsers limit an element's height. For a longer trail, scroll offsets are multiplied by `scrollScale`. */
const MAX_SCROLL_HEIGHT = 8_000_000;
const MAX_DESCRIPTION_RESERVE = 280;

/** @typedef {{thread: string | null, span: number | null, text: string}} TerminalRow A row after the last step. */

class Lanes {
  /** @param {Player} player */
  constructor(player) {
    this.player = player;
    this.pane = getElement("lanes");
    this.terminalRows = getTerminalRows(player.finding);
    this.lifetimes = player.cursor.computeLifetimes();
    /** @type {string[]} */
    this.threads = [];
    this.numberWidth = 0;
    this.laneWidth = 0;
  }

  get rowCount() {
    return this.player.steps.length + this.terminalRows.length;
  }

  get width() {
    return this.numberWidth + this.threads.length * this.laneWidth;
  }

  get height() {
    return this.pane.clientHeight - getElement("lane-names").offsetHeight;
  }

  /** The width that the lanes leave for the descriptions. */
  get descriptionWidth() {
    return Math.min(MAX_DESCRIPTION_RESERVE, 0.55 * this.pane.clientWidth);
  }

  /** The ratio of content pixels to scrolled pixels. */
  get scrollScale() {
    return this.rowCount * ROW_HEIGHT > MAX_SCROLL_HEIGHT ? (this.rowCount * ROW_HEIGHT - this.height) / (MAX_SCROLL_HEIGHT - this.height) : 1;
  }

  /** @param {string} thread */
  getLaneX(thread) {
    return this.numberWidth + (this.threads.indexOf(thread) + 0.5) * this.laneWidth;
  }

  /** Recomputes the layout after a filter change or a window resize. */
  layOut() {
    const { cursor, selectedThreads } = this.player;
    this.threads = cursor.timeline.threads.filter((thread) => selectedThreads.size === 0 || selectedThreads.has(thread));
    this.numberWidth = 18 + 8 * String(cursor.lastStep).length;
    const availableWidth = (this.pane.clientWidth - this.numberWidth - this.descriptionWidth) / this.threads.length;
    const nameWidth = 8 + 7 * Math.min(18, Math.max(0, ...this.threads.map((thread) => thread.length)));
    this.laneWidth = Math.max(24, Math.min(availableWidth, Math.max(nameWidth, 76)));
    const isRotated = this.laneWidth < nameWidth;
    const height = isRotated ? 20 + nameWidth * 0.55 : 26;
    const names = this.threads.map((thread) => {
      const transform = `translate(${this.getLaneX(thread)} ${height - 8}) rotate(${isRotated ? -32 : 0})`;
      return applyThreadColour(thread, createSvg("text", { transform, "text-anchor": isRotated ? "start" : "middle" }, [truncateText(thread, 18)]));
    });
    const width = this.width + this.descriptionWidth - 20;
    setChildren(getElement("lane-names"), [createSvg("svg", { width, height }, names)]).style.width = `${width}px`;
    Object.assign(getElement("lane-length").style, { width: `${width}px`, height: `${Math.min(this.rowCount * ROW_HEIGHT, MAX_SCROLL_HEIGHT)}px` });
  }

  /** Scrolls so that the current step and the rows just after it are visible. */
  scrollToCurrentStep() {
    const top = findFloorIndex(this.player.steps, this.player.cursor.step) * ROW_HEIGHT;
    const marginBelow = Math.min(this.height / 2, (2 + this.terminalRows.length) * ROW_HEIGHT);
    const offset = Math.min(top - ROW_HEIGHT, Math.max(this.pane.scrollTop * this.scrollScale, top + marginBelow - this.height));
    this.pane.scrollTop = offset / this.scrollScale;
    // If the lanes are wider than the pane, they scroll under the description column.
    const x = this.getLaneX(this.player.cursor.getThread(this.player.cursor.step) ?? "");
    const leftmost = x + this.laneWidth / 2 + this.descriptionWidth - this.pane.clientWidth;
    this.pane.scrollLeft = Math.min(x - this.numberWidth, Math.max(this.pane.scrollLeft, leftmost));
    this.draw();
  }

  draw() {
    const offset = this.pane.scrollTop * this.scrollScale;
    const first = Math.floor(offset / ROW_HEIGHT);
    const length = Math.max(0, Math.min(this.rowCount - first, Math.ceil(this.pane.clientHeight / ROW_HEIGHT) + 1));
    const indices = Array.from({ length }, (_, rowIndex) => first + rowIndex);
    const height = length * ROW_HEIGHT;
    const drawing = createSvg("svg", { width: this.width + 6, height, "aria-hidden": "true" }, [
      ...this.threads.map((thread) => this.renderLane(thread, indices)),
      ...this.renderArrows(first, first + length),
      ...indices.map((index) => this.renderDot(index, (index - first + 0.5) * ROW_HEIGHT)),
    ]);
    const rows = indices.map((index) => (index < this.player.steps.length ? this.renderStepRow(index) : this.renderTerminalRow(index)));
    setChildren(getElement("lane-window"), [...rows, drawing]).style.top = `${this.pane.scrollTop - (offset % ROW_HEIGHT)}px`;
  }

  /**
   * The vertical line of `thread`, in the rows of `indices` in which it is running.
   * @param {string} thread
   * @param {number[]} indices
   */
  renderLane(thread, indices) {
    const lifetimeBounds = this.lifetimes.get(thread) ?? [];
    const x = this.getLaneX(thread);
    const { steps, cursor } = this.player;
    /** @param {number} step */
    const isRunning = (step) => lifetimeBounds[0] <= step && findFloorIndex(lifetimeBounds, step) % 2 === 0;
    const segments = indices.map((index, row) => {
      const [runsBefore, runsAfter] = [steps[index] - 1, steps[index]].map((step) => isRunning(index < steps.length ? Math.max(step, 0) : cursor.lastStep));
      return `M${x} ${(row + (runsBefore ? 0 : 0.5)) * ROW_HEIGHT}V${(row + (runsAfter ? 1 : 0.5)) * ROW_HEIGHT}`;
    });
    return applyThreadColour(thread, createSvg("path", { class: "lane", d: segments.join("") }));
  }

  /**
   * @param {number} index
   * @param {number} y
   */
  renderDot(index, y) {
    const { cursor, steps } = this.player;
    const isStep = index < steps.length;
    const thread = isStep ? cursor.getThread(steps[index]) : this.terminalRows[index - steps.length].thread;
    if (thread === null || !this.threads.includes(thread)) return null;
    const r = steps[index] === cursor.step ? 8.5 : 6;
    return applyThreadColour(thread, createSvg("circle", { class: isStep ? "dot" : "dot pending", cx: this.getLaneX(thread), cy: y, r }));
  }

  /**
   * The causal links that begin or end in the rows from `first` up to `end`.
   * @param {number} first
   * @param {number} end
   */
  renderArrows(first, end) {
    const { cursor, steps } = this.player;
    /** @param {number} step */
    const isVisible = (step) => step >= steps[first] && step <= steps[Math.min(end, steps.length) - 1];
    /** @param {number} step */
    const getPosition = (step) => {
      const index = findFloorIndex(steps, step);
      const row = Math.max(-8, Math.min(index - first, end - first + 8));
      return steps[index] === step ? { x: this.getLaneX(cursor.getThread(step) ?? ""), y: (row + 0.5) * ROW_HEIGHT } : null;
    };
    const arrows = cursor.timeline.links.filter(([from, to]) => isVisible(from) || isVisible(to)).flatMap(([from, to, kind, label, recipient]) => {
      const [start, target] = [from, to].map(getPosition);
      if (target && recipient !== null) target.x = this.getLaneX(recipient);
      return start && target && (recipient === null || this.threads.includes(recipient)) ? [{ kind, label, start, target, isCurrent: to === cursor.step }] : [];
    });
    return renderLaneArrows(arrows, { left: 4, right: this.width + 4, bottom: (end - first) * ROW_HEIGHT });
  }

  /**
   * @param {string} number
   * @param {number | null} span
   * @param {string} effects
   * @param {Child} flag
   */
  renderRow(number, span, effects, flag) {
    const { label: line, excerpt } = span === null ? { label: "", excerpt: "" } : page.spans[span];
    const label = createHtml("span", "number", [number]);
    Object.assign(label.style, { width: `${this.numberWidth}px`, marginRight: `${this.width - this.numberWidth + 6}px` });
    const code = span !== null && createHtml("div", "", [createHtml("span", "dim", [`${line} `]), excerpt]);
    const row = createHtml("div", "row", [label, createHtml("div", "description", [flag, code, createHtml("div", "effects", renderInlineCode(effects))])]);
    row.title = `${excerpt}\n${removeBackquotes(effects).replaceAll(" · ", "\n")}`.trim();
    return row;
  }

  /** @param {number} index */
  renderStepRow(index) {
    const { cursor, steps, finding } = this.player;
    const step = steps[index];
    const thread = cursor.getThread(step);
    const [, span] = cursor.timeline.deltas[step];
    const effects = cursor.getDescriptions(step).join(" · ");
    const startsLoop = step - 1 === finding.loopStart;
    const flag = startsLoop && createHtml("span", "flag", ["↻ loop"]);
    const row = this.renderRow(String(step), span, span === null ? "the initial state" : effects, flag);
    row.classList.toggle("current", step === cursor.step);
    row.classList.toggle("future", step > cursor.step);
    row.classList.toggle("in-loop", step > (finding.loopStart ?? Infinity));
    row.classList.toggle("loop-start", startsLoop);
    row.dataset.step = String(step);
    return thread === null ? row : applyThreadColour(thread, row);
  }

  /** @param {number} index */
  renderTerminalRow(index) {
    const { span, text } = this.terminalRows[index - this.player.steps.length];
    const row = this.renderRow("", span, text, null);
    row.classList.add(this.player.finding.isViolation ? "ending" : "dim");
    row.dataset.step = String(this.player.cursor.lastStep);
    return row;
  }
}

/**
 * @param {Finding} finding
 * @returns {TerminalRow[]}
 */
function getTerminalRows({ race, threads, loopStart, timeline, message, isViolation }) {
  if (race && race.cause === null) {
    return race.accesses.map(({ thread, span, writes }) => ({ thread, span, text: `can ${writes ? "write" : "read"} ${race.variable}` }));
  }
  if (loopStart !== null) {
    const isFinal = loopStart + 1 === timeline?.deltas.length;
    return [{ thread: null, span: null, text: isFinal ? "↻ this state stays for ever" : `↻ again from step ${loopStart + 1}, for ever` }];
  }
  const blockedThreads = threads.filter((thread) => thread.awaits.length > 0);
  const waits = blockedThreads.map(({ name, span, awaits }) => ({ thread: name, span, text: `awaits ${awaits.map(formatWaitReason).join(" or ")}` }));
  return waits.length > 0 ? waits : [{ thread: null, span: null, text: isViolation ? `✗ ${message}` : message }];
}
