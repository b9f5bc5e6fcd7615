// The source pane, with its highlights and tags.

class SourcePane {
  constructor() {
    this.pane = getElement("source");
    this.lines = page.lines.map((tokens, index) => {
      const tokenElements = tokens.map(([, className, text]) => createHtml("span", className === "plain" ? "" : className, [text]));
      const [firstLine] = page.imports.findLast(([line]) => line <= index + 1) ?? [1];
      const row = createHtml("div", "line", [createHtml("span", "gutter", [String(index + 2 - firstLine)]), createHtml("span", "text", tokenElements)]);
      return { row, tokenElements };
    });
    setChildren(this.pane, [createHtml("div", "lines", this.lines.map((line) => line.row))]);
    const importHeadings = page.imports.map(([firstLine, path]) => {
      const heading = createHtml("h2", "", [path]);
      this.lines.at(firstLine - 1)?.row.before(heading);
      return heading;
    });
    // The pane's heading names the file of the topmost visible line.
    const paneHeading = getElement("file");
    const modelPath = paneHeading.textContent;
    this.pane.addEventListener("scroll", () => {
      const { top } = this.pane.getBoundingClientRect();
      paneHeading.textContent = importHeadings.findLast((heading) => heading.getBoundingClientRect().top <= top)?.textContent ?? modelPath;
    });
    /** @type {(() => void)[]} */
    this.undo = [];
  }

  /** Removes the marks and tags added since the last {@link commitMarks}. */
  clear() {
    this.undo.splice(0).forEach((undo) => undo());
  }

  commitMarks() {
    this.undo.length = 0;
  }

  /** @param {number} span */
  getRow(span) {
    return this.lines.at(page.spans[span].line - 1)?.row;
  }

  /**
   * @param {Element | undefined} element
   * @param {string} name
   */
  addClass(element, name) {
    element?.classList.add(name);
    this.undo.push(() => element?.classList.remove(name));
  }

  /**
   * Adds the class `name` to the first line of `span`, and to the span's tokens on that line.
   * @param {number} span
   * @param {string} name
   */
  markSpan(span, name) {
    for (const element of [this.getRow(span), ...this.getTokenElements(span)]) this.addClass(element, name);
  }

  /**
   * The tokens of `span` on its first line.
   * @param {number} span
   */
  getTokenElements(span) {
    const { start, end, line } = page.spans[span];
    const offsets = page.lines[line - 1]?.map(([offset]) => offset) ?? [];
    return this.lines.at(line - 1)?.tokenElements.filter((_, index) => offsets[index] >= start && offsets[index] < end) ?? [];
  }

  /**
   * Strikes out the first line of `span`, and inserts `value` after it.
   * @param {number} span
   * @param {string} value
   * @param {string} title
   */
  markReplaced(span, value, title) {
    const tokenElements = this.getTokenElements(span);
    for (const element of tokenElements) element.classList.add("replaced");
    const replacement = createHtml("ins", "replacement", [value]);
    replacement.title = title;
    tokenElements.at(-1)?.after(replacement);
  }

  /**
   * @param {number} span
   * @param {HTMLElement} tag
   */
  addTag(span, tag) {
    this.getRow(span)?.append(tag);
    this.undo.push(() => tag.remove());
  }

  /**
   * Scrolls to the line of `span`, and sideways if the span is cut off and starts in the right half of the pane.
   * @param {number} span
   */
  scrollToVisible(span) {
    const { pane } = this;
    scrollToVisible(pane, this.getRow(span)?.firstElementChild);
    pane.scrollLeft = 0;
    const tokenElements = this.getTokenElements(span);
    const [first, last] = [tokenElements.at(0), tokenElements.at(-1)].map((element) => element?.getBoundingClientRect());
    const { left, right } = pane.getBoundingClientRect();
    if (first && last) pane.scrollLeft = Math.min(first.left - (left + right) / 2, last.right - right + 16);
  }

  /**
   * A button that scrolls to the line of `span`.
   * @param {number} span
   */
  createLink(span) {
    return createButton("plain link", `line ${page.spans[span].label}`, () => {
      this.scrollToVisible(span);
      this.pane.scrollIntoView({ block: "nearest" });
      this.getRow(span)?.animate({ background: ["#fc3a", "transparent"] }, 1200);
    });
  }
}
