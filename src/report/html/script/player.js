// One violation's trail: the current step, the filters, and the panes that follow them.

class Player {
  /**
   * @param {Finding} finding
   * @param {Timeline} timeline
   * @param {SourcePane} source
   */
  constructor(finding, timeline, source) {
    this.finding = finding;
    this.source = source;
    this.cursor = new TimelineCursor(timeline);
    /** @type {Set<string>} An empty set selects all threads. */
    this.selectedThreads = new Set();
    /** The steps that pass the filters. */
    this.steps = [0];
    /** @type {Set<string>} The collections that are shown with all their elements. */
    this.expandedVariables = new Set();
    this.lanes = new Lanes(this);
    this.threadButtons = timeline.threads.map((thread) => applyThreadColour(thread, createButton("thread", thread, () => this.toggleThread(thread))));
  }

  get isAtEnd() {
    return this.cursor.step === this.cursor.lastStep;
  }

  /** @param {number} step The first step to display. */
  open(step) {
    const { timeline, lastStep } = this.cursor;
    setChildren(getElement("threads"), this.threadButtons);
    getElement("total").textContent = `of ${formatNumber(lastStep)}`;
    getElement("objects").hidden = !timeline.groups.some(([kind]) => kind === "object");
    getInput("slider").max = getInput("number").max = String(lastStep);
    this.cursor.seekTo(Math.min(step, lastStep));
    this.clearFilters();
  }

  /** @param {number} step */
  goTo(step) {
    this.cursor.seekTo(Math.max(0, Math.min(Math.round(step), this.cursor.lastStep)));
    this.draw();
  }

  /**
   * Moves by `distance` among the steps that pass the filters.
   * @param {number} distance
   */
  move(distance) {
    const { steps, cursor, finding } = this;
    const index = findFloorIndex(steps, cursor.step) + distance + Number(distance < 0 && !this.isShown(cursor.step));
    const loopStep = distance === 1 && index === steps.length && steps.find((step) => step > (finding.loopStart ?? Infinity));
    const step = steps[Math.max(0, Math.min(index, steps.length - 1))];
    this.goTo(loopStep || (distance > 0 ? Math.max(step, cursor.step) : step));
  }

  /** @param {number} step */
  isShown(step) {
    return this.steps[findFloorIndex(this.steps, step)] === step;
  }

  /** @param {1 | -1} direction */
  moveWithinThread(direction) {
    const { cursor, steps } = this;
    const thread = cursor.getThread(cursor.step);
    /** @param {number} step */
    const isSameThread = (step) => (step - cursor.step) * direction > 0 && cursor.getThread(step) === thread;
    this.goTo((direction > 0 ? steps.find(isSameThread) : steps.findLast(isSameThread)) ?? cursor.step);
  }

  /** @param {string} thread */
  toggleThread(thread) {
    if (!this.selectedThreads.delete(thread)) this.selectedThreads.add(thread);
    this.applyFilters();
  }

  /**
   * Filters by `variable`, or clears the filter if it is already `variable`.
   * @param {string} variable
   */
  filterBy(variable) {
    const input = getInput("variable");
    input.value = input.value === variable ? "" : variable;
    this.applyFilters();
  }

  /** @param {string} variable */
  toggleExpansion(variable) {
    if (!this.expandedVariables.delete(variable)) this.expandedVariables.add(variable);
    this.draw();
  }

  clearFilters() {
    this.selectedThreads.clear();
    getInput("variable").value = "";
    this.applyFilters();
  }

  applyFilters() {
    const { timeline, lastStep } = this.cursor;
    this.steps = filterSteps(timeline, this.selectedThreads, getInput("variable").value.trim());
    this.threadButtons.forEach((threadButton, index) => (threadButton.ariaPressed = String(this.selectedThreads.has(timeline.threads[index]))));
    getElement("shown").textContent = this.steps.length > lastStep ? "" : `${formatNumber(this.steps.length - 1)} of ${formatNumber(lastStep)} steps`;
    this.lanes.layOut();
    this.draw();
  }

  draw() {
    const state = this.cursor.buildState();
    getInput("slider").value = getInput("number").value = String(this.cursor.step);
    this.lanes.scrollToCurrentStep();
    this.markSource(state);
    redrawKeepingFocus(() => {
      this.describeStep();
      drawVariables(state, this);
      drawHeap(state, this);
    });
    saveView({ report: REPORT_ID, finding: page.findings.indexOf(this.finding), step: this.cursor.step });
  }

  describeStep() {
    const { cursor, finding } = this;
    const thread = cursor.getThread(cursor.step);
    const isFailure = this.isAtEnd && finding.isViolation;
    /** @param {string[]} lines */
    const renderLines = (lines) => createHtml("div", "effects", lines.map((line) => createHtml("div", "", renderStepLinks(line, this))));
    setChildren(getElement("current"), [
      createHtml("div", "dim", thread === null ? ["the initial state"] : [`step ${formatNumber(cursor.step)}, by `, createThreadLabel(thread)]),
      renderLines(cursor.getDescriptions(cursor.step)),
      isFailure && createHtml("div", "bad", ["✗ ", ...renderInlineCode(finding.message)]),
      isFailure && renderLines(finding.values.filter(hasSender)),
    ]).scrollTop = 0;
  }

  /** @param {StateView} state */
  markSource(state) {
    const { source, cursor } = this;
    const [, current] = cursor.timeline.deltas[cursor.step];
    const faults = this.isAtEnd ? getFaultSpans(this.finding) : [];
    source.clear();
    if (current !== null) source.markSpan(current, "current");
    faults.forEach((span) => source.markSpan(span, "fault"));
    const threadPositions = [...getCallStacks(state)].map(([thread, [frame]]) => ({ thread, span: Number(frame.head?.content.span) }));
    for (const { thread, span } of threadPositions) {
      const isOnlyThreadOnLine = threadPositions.every((other) => other.thread === thread || source.getRow(other.span) !== source.getRow(span));
      source.addTag(span, applyThreadColour(thread, createHtml("span", "tag", [isOnlyThreadOnLine ? thread : `#${parseThreadIndex(thread)}`])));
    }
    // If the fault and the step do not both fit in the pane, the step is shown.
    for (const span of [faults.at(0) ?? null, current]) if (span !== null) source.scrollToVisible(span);
  }
}
