// What a search checked and reached, and with which settings.

const UNREACHED_TEXT = { step: "never runs", guard: "is never true", assertion: "is never evaluated", premise: "is never true" };
const STATUS_CLASSES = { holds: "good", violated: "bad", "not decided": "warn" };

/** @param {SourcePane} source */
function markReplacedConstants(source) {
  for (const [span, value, define] of page.constants) source.markReplaced(span, value, define === null ? "set by an import" : "set by -D");
}

function renderSettings() {
  const settings = [...page.constants.flatMap(([, , define]) => (define === null ? [] : [`-D ${define}`])), ...page.flags];
  return settings.flatMap((setting) => [createHtml("code", "", [setting]), " "]);
}

/** The lines that quote the source keep their backquotes. */
function renderDiagnostics() {
  const lines = page.diagnostics.split(/(?<=\n)/).flatMap((line) => (/^ *\d+ │/.test(line) ? [line] : renderInlineCode(line)));
  return page.diagnostics !== "" && createHtml("pre", "diagnostics", lines);
}

/** @param {SourcePane} source */
function markProperties(source) {
  for (const { status, span } of page.properties) source.addTag(span, createHtml("span", `tag ${STATUS_CLASSES[status]}`, [status]));
  source.commitMarks();
}

/**
 * @param {SourcePane} source
 * @param {Site[]} sites
 */
function markCoverage(source, sites) {
  /** @type {Map<HTMLElement | undefined, number>} */
  const counts = new Map();
  for (const { span, isReached, count } of sites) {
    const row = source.getRow(span);
    if (isReached) source.addClass(row, "reached");
    else source.markSpan(span, "missed");
    if (count !== null) counts.set(row, Math.max(count, counts.get(row) ?? 0));
  }
  for (const { row } of counts.size > 0 ? source.lines : []) {
    const count = counts.get(row);
    row.firstElementChild?.after(createHtml("span", "count", [count === undefined ? "" : formatNumber(count)]));
  }
  source.commitMarks();
}

/** @param {SourcePane} source */
function renderCoverage(source) {
  if (!page.coverage) return [];
  const { sites, isExhaustive } = page.coverage;
  const missed = sites.filter((site) => !site.isReached);
  const reached = `${formatNumber(sites.length - missed.length)} of ${formatNumber(sites.length)}`;
  const rows = missed.map(({ kind, span }) => createHtml("tr", "", [
    createHtml("td", "", [source.createLink(span)]),
    createHtml("td", "warn", [isExhaustive ? `this ${kind} ${UNREACHED_TEXT[kind]}` : `this ${kind} was not reached`]),
    createHtml("td", "mono", [page.spans[span].excerpt]),
  ]));
  return [
    createHtml("h3", "", ["Coverage"]),
    createHtml("p", "", [`The search reached ${reached} steps, guards, assertions and premises.`]),
    createHtml("table", "missed-sites", rows),
  ];
}

/** @param {SourcePane} source */
function renderOverview(source) {
  const rows = page.properties.map(({ name, kind, status, span }) => createHtml("tr", "", [
    createHtml("td", "", [source.createLink(span)]),
    createHtml("td", "mono", [createHtml("span", "keyword", [kind]), ` ${name}`]),
    createHtml("td", STATUS_CLASSES[status], [status]),
  ]));
  return [
    rows.length > 0 && createHtml("h3", "", ["Properties"]),
    createHtml("table", "properties", rows),
    ...renderCoverage(source),
    createHtml("h3", "", ["The search"]),
    createHtml("pre", "wrapped", renderInlineCode(page.summary)),
    renderDiagnostics(),
  ];
}
