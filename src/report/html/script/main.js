// Initializes the page, and binds the keys and controls.

const sourcePane = new SourcePane();
const findingSelect = /** @type {HTMLSelectElement} */ (getElement("findings"));
/** @type {Player | null} */
let player = null;

/**
 * @param {number} index
 * @param {number} step
 */
function openFinding(index, step = Infinity) {
  const finding = page.findings.at(index);
  findingSelect.selectedIndex = index;
  player = finding?.timeline ? new Player(finding, finding.timeline, sourcePane) : null;
  for (const id of ["controls", "trail", "state", "objects"]) getElement(id).hidden = !player;
  getElement("overview").hidden = Boolean(player);
  getElement("lower").hidden = !finding;
  sourcePane.clear();
  if (finding) drawFinding(finding, sourcePane, player);
  if (player) return player.open(step);
  setChildren(getElement("overview-content"), renderOverview(sourcePane));
  for (const span of finding ? getFaultSpans(finding) : []) {
    sourcePane.markSpan(span, "fault");
    sourcePane.scrollToVisible(span);
  }
}

/** @param {number} distance */
function cycleFinding(distance) {
  const count = page.findings.length;
  if (count > 1) openFinding((findingSelect.selectedIndex + distance + count) % count);
}

function toggleTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  saveView({ theme: style.colorScheme });
}

/** @type {[keys: string[], control: string | null, action: () => void][]} */
const ACTIONS = [
  [["ArrowDown", "ArrowRight", "j"], "next", () => player?.move(1)],
  [["ArrowUp", "ArrowLeft", "k"], "previous", () => player?.move(-1)],
  [["Home"], "first", () => player?.goTo(0)],
  [["End"], "last", () => player?.goTo(Infinity)],
  [["PageDown"], null, () => player?.move(20)],
  [["PageUp"], null, () => player?.move(-20)],
  [["n"], null, () => player?.moveWithinThread(1)],
  [["p"], null, () => player?.moveWithinThread(-1)],
  [["l"], null, () => player?.goTo((player.finding.loopStart ?? player.cursor.step - 1) + 1)],
  [["["], null, () => cycleFinding(-1)],
  [["]"], null, () => cycleFinding(1)],
  [["/"], null, () => getInput("variable").select()],
  [["Escape"], null, () => player?.clearFilters()],
  [["t"], "theme", toggleTheme],
  [["?"], null, () => getElement("keys").togglePopover()],
];

/** @param {KeyboardEvent} event */
function handleKeyDown(event) {
  const field = event.target instanceof HTMLElement && event.target.matches("#number, #variable") ? event.target : null;
  if (field && ["Enter", "Escape"].includes(event.key)) getElement("lanes").focus({ preventScroll: true });
  const isForBrowser = event.metaKey || event.ctrlKey !== event.altKey;
  if (isForBrowser || (event.key === "Escape" ? getElement("keys").matches(":popover-open") : field)) return;
  const [, , action] = ACTIONS.find(([keys]) => keys.includes(event.key)) ?? [];
  // Without a trail, the arrow keys keep their default scrolling.
  if (action && player) event.preventDefault();
  action?.();
}

function addEventListeners() {
  document.addEventListener("keydown", handleKeyDown);
  for (const [, control, action] of ACTIONS) if (control) getElement(control).addEventListener("click", action);
  for (const [id, event] of [["slider", "input"], ["number", "change"]]) {
    getElement(id).addEventListener(event, () => player?.goTo(Number(getInput(id).value)));
  }
  getElement("variable").addEventListener("input", () => player?.applyFilters());
  getElement("lanes").addEventListener("scroll", () => player?.lanes.draw());
  getElement("lanes").addEventListener("click", ({ target }) => {
    const row = target instanceof Element && target.closest(".row");
    if (row instanceof HTMLElement) player?.goTo(Number(row.dataset.step));
  });
  findingSelect.addEventListener("change", () => openFinding(findingSelect.selectedIndex));
  addEventListener("resize", () => player?.applyFilters());
}

function initializePage() {
  const [headline, ...details] = page.summary.split("\n");
  const hasSeveral = page.findings.length > 1;
  setChildren(getElement("headline"), renderInlineCode(hasSeveral ? `${page.findings.length} violations` : headline.slice(headline.indexOf(": ") + 2)));
  getElement("counts").textContent = details.find((line) => /^ +[\d,]+ states?,/.test(line)) ?? "";
  setChildren(findingSelect, page.findings.map((finding) => createHtml("option", "", [removeBackquotes(finding.title)]))).hidden = !hasSeveral;
  const settings = renderSettings();
  setChildren(getElement("settings"), ["with ", ...settings]).hidden = settings.length === 0;
  const hasTrail = page.findings.some((finding) => finding.timeline);
  markReplacedConstants(sourcePane);
  if (!hasTrail) markProperties(sourcePane);
  if (!hasTrail || page.coverage?.hasCounts) markCoverage(sourcePane, page.coverage?.sites ?? []);
  addEventListeners();
  const { theme, report, finding, step } = loadView();
  document.documentElement.style.colorScheme = theme ?? "";
  if (report === REPORT_ID) openFinding(finding ?? 0, step);
  else openFinding(0);
}

initializePage();
