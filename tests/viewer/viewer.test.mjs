// Browser tests of the `--html` page: `cargo build && node --test tests/viewer/viewer.test.mjs`.

import { deepEqual, equal, match, notEqual, ok } from "node:assert/strict";
import { after, test } from "node:test";
import { requireTool } from "../../tools/javascript/require.mjs";
import { launchBrowser, launchFirefox } from "./browser.mjs";

const browser = await launchBrowser();
after(() => browser.close());

const getModelPath = (name) => `tests/viewer/models/${name}.bir`;

const PAXOS = ["check", "models/paxos_broken.bir", "-D", "N.ACCEPTORS=2"];
const RAFT = ["check", "models/raft_election_broken.bir", "--coverage"];
const ECHO = ["check", "models/net/echo_broken.bir", "--all-errors"];
const HISTORY = ["check", "models/concurrent/treiber_stack.bir", "-D", "C.USES_CAS=false"];

const pageUrls = new Map();

/** Generates each page once, however many tests open it. */
function getPageUrl(args, exitCode) {
  const key = args.join(" ");
  if (!pageUrls.has(key)) pageUrls.set(key, browser.generatePage(args, exitCode));
  return pageUrls.get(key);
}

function testPage(name, args, exitCode, runAssertions) {
  test(name, async () => {
    const { page, errors } = await browser.open(getPageUrl(args, exitCode));
    const getTexts = (selector) => page.locator(selector).allTextContents();
    const pressKeys = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    const getStep = async () => Number(await page.inputValue("#number"));
    const getRowSteps = () => page.locator(".row:not(.ending)").evaluateAll((elements) => elements.map((row) => Number(row.dataset.step)));
    await runAssertions({ page, getTexts, pressKeys, getStep, getRowSteps });
    deepEqual(errors, []);
    await page.close();
  });
}

testPage("a deadlock shows its wait-for graph, and steps can be filtered", ["check", "models/philosophers_broken.bir"], 1, async ({ page, getTexts, pressKeys, getStep, getRowSteps }) => {
  equal(await getStep(), 3);
  deepEqual(await getTexts("#lane-names text"), ["Philosopher#0", "Philosopher#1", "Philosopher#2"]);
  equal((await getTexts(".waits .node text")).length, 6);
  deepEqual(await getTexts(".waits .cycle"), Array(3).fill(["awaits", "held by"]).flat());
  deepEqual(await getTexts(".row.ending .effects"), ["awaits forks[1]", "awaits forks[2]", "awaits forks[0]"]);
  deepEqual(await getTexts(".line.fault .gutter"), ["16"]);

  await pressKeys("ArrowUp", "k");
  equal(await getStep(), 1);
  deepEqual(await getTexts(".line.current .gutter, .line.fault .gutter"), ["15"]);
  deepEqual(await getTexts("#heap .changed"), ["Philosopher#0"]);
  await page.click('.row[data-step="2"]');
  match(await page.textContent("#current"), /step 2, by Philosopher#1takes forks\[1\]/);
  await page.click("#first");
  await pressKeys("ArrowUp");
  equal(await getStep(), 0);
  await page.click("#next");
  equal(await getStep(), 1);

  await page.click('#threads button:text("Philosopher#2")');
  deepEqual([await getRowSteps(), await getTexts("#lane-names text")], [[0, 3], ["Philosopher#2"]]);
  await pressKeys("j", "j");
  equal(await getStep(), 3);
  await pressKeys("Escape", "/");
  await page.keyboard.type("forks[1]");
  deepEqual(await getRowSteps(), [0, 2]);
  await pressKeys("Enter", "k");
  equal(await getStep(), 2);
  await pressKeys("Escape");
  deepEqual(await getRowSteps(), [0, 1, 2, 3]);
});

testPage("a history has a bar for each call, which leads to its steps", HISTORY, 1, async ({ page, getTexts, getStep }) => {
  deepEqual(await getTexts(".history .thread"), ["Client#0", "Client#1"]);
  deepEqual(await getTexts(".history .call"), ["push(1)returns", "pop()pending", "push(1)returns", "pop()✗ returns 0"]);
  deepEqual(await getTexts(".explanation"), ["✗ in every order, the specification returns 1"]);
  const [firstPush, pendingPop, secondPush, failingPop] = await page.locator(".history .call").evaluateAll((bars) => bars.map((bar) => bar.getBoundingClientRect().toJSON()));
  ok(firstPush.right < pendingPop.left && pendingPop.left < secondPush.left && secondPush.right < failingPop.left && failingPop.right <= pendingPop.right);
  await page.click(".history .pending button");
  equal(await getStep(), 5);
});

testPage("a linked heap shows pointers and changed cells", ["check", "models/lock_free_stack_broken.bir"], 1, async ({ page, getTexts, pressKeys, getStep, getRowSteps }) => {
  const locateObject = (name) => page.locator(".object", { has: page.locator(`.name button:text("${name}")`) });
  await pressKeys("Home");
  deepEqual(await getTexts(".object .name"), ["Node#2", "Node#1"]);
  deepEqual([await getTexts("#heap .tag"), await getTexts("#variables .changed")], [["head"], []]);
  // The one arrow leaves the first box, and ends at the second.
  const [from, to] = [await locateObject("Node#2").boundingBox(), await locateObject("Node#1").boundingBox()];
  const line = await page.locator("#heap .arrow path").boundingBox();
  ok(Math.abs(line.x - from.x - from.width) < 5 && Math.abs(line.x + line.width - to.x) < 5);

  await page.click('#variables button:text("head")');
  deepEqual(await getRowSteps(), [0, 1, 3, 5, 6, 8, 9, 11, 12]);
  await pressKeys("j", "j", "j");
  equal(await getStep(), 5);
  deepEqual(await getTexts("#variables > .cells:first-child :is(.changed, s)"), ["Node#1", "Node#2"]);
  deepEqual(await getTexts(".object .changed"), ["false"]);

  // Stepping backward reproduces the states seen when stepping forward.
  await pressKeys("Escape", "Home");
  const states = [];
  for (let index = 0; index <= 12; index++, await pressKeys("ArrowRight")) states.push(await getTexts("#variables, #heap"));
  for (let index = 12; index >= 0; index--, await pressKeys("ArrowLeft")) deepEqual(await getTexts("#variables, #heap"), states[index]);
  await page.fill("#number", "2");
  await pressKeys("Enter", "n");
  equal(await getStep(), 12);
  equal(await page.locator("#heap .arrow").count(), 0);
});

testPage("stepping past the end of a lasso returns to the loop start", ["check", getModelPath("lasso")], 1, async ({ page, getTexts, pressKeys, getStep }) => {
  const loop = await page.locator(".row.in-loop").evaluateAll((elements) => elements.map((row) => Number(row.dataset.step)));
  deepEqual((await getTexts(".row.in-loop .effects")).sort(), ["releases door", "takes door"]);
  equal(await getStep(), loop[1]);
  await pressKeys("j");
  equal(await getStep(), loop[0]);
  await pressKeys("Home", "l");
  equal(await getStep(), loop[0]);
  await pressKeys("Home");
  await page.click(`#finding button:text("Steps ${loop[0]} to ${loop[1]}")`);
  equal(await getStep(), loop[0]);
  deepEqual(await getTexts(".line.current .gutter"), [(await getTexts(".row.current .dim"))[0].trim()]);
  match(await page.textContent("#finding"), /Patient#1 at line \d+; /);
  await pressKeys("Home");
  await page.locator('#finding button:text("throughout the loop")').first().click();
  equal(await getStep(), loop[0] - 1);
});

testPage("a race shows both accesses", ["check", getModelPath("race"), "--races"], 1, async ({ page, getTexts, pressKeys }) => {
  const [write, read] = await getTexts(".access");
  match(write, /Teller#0 writes account\.balance.*line 9.*holds account/);
  match(read, /Auditor#1 reads account\.balance.*line 15.*holds no lock/);
  deepEqual(await getTexts(".line.fault .gutter"), ["9", "15"]);
  deepEqual([await page.locator(".dot.pending").count(), await getTexts("#heap .racing")], [2, ["0"]]);
  await pressKeys("ArrowUp");
  deepEqual(await getTexts(".line.fault, .racing"), []);
  await page.click(".row.ending");
  deepEqual(await getTexts("#variables .racing"), ["0"]);
});

testPage("messages and lock transfers are drawn as arrows", ["check", getModelPath("messages")], 1, async ({ page, getTexts, pressKeys }) => {
  deepEqual([await getTexts(".arrow-label.message"), await getTexts(".arrow-label.lock")], [["Job#1"], ["desk"]]);
  await page.locator(".row", { hasText: "releases desk" }).click();
  deepEqual([await getTexts("#heap .element"), await page.locator("#heap .arrow").count()], [["Job#1", "Job#2"], 2]);
  const getBackground = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
  const light = await getBackground();
  await pressKeys("t");
  notEqual(await getBackground(), light);
  await page.click("#theme");
  equal(await getBackground(), light);
});

testPage("a replayed trail shows its violation and messages", ["replay", getModelPath("messages"), browser.trail], 1, async ({ getTexts }) => {
  deepEqual(await getTexts("#finding .message, .arrow-label.message"), ["Job#1", "the job is empty"]);
});

testPage("a verified model shows properties and coverage", ["check", getModelPath("pass"), "--coverage"], 0, async ({ page, getTexts }) => {
  deepEqual(await getTexts(".properties tr"), ["line 12invariant smallholds", "line 13reachable fullholds"]);
  deepEqual(await getTexts(".line.missed .gutter"), ["8"]);
  match(await page.textContent(".line.reached"), /^6[1-9]\d* +<n := n \+ 1;>/);
  ok(await page.isHidden("#trail"));
});

testPage("a simulation without a violation is incomplete", ["simulate", getModelPath("lasso"), "--seed", "1", "--steps", "5"], 3, async ({ getTexts, getStep }) => {
  equal(await getStep(), 5);
  deepEqual(await getTexts("#verdict, #finding > p:first-child, .fault"), ["incomplete", "the run is stopped after 5 steps"]);
});

testPage("an invalid model shows its diagnostic", ["check", getModelPath("long"), "-D", "C.NONE=1"], 2, async ({ page }) => {
  match(await page.textContent("#overview-content"), /invalid-define/);
});

testPage("markup in names is escaped", ["check", getModelPath("hostile"), "--all-errors"], 1, async ({ page, getTexts, pressKeys }) => {
  equal(await page.title(), `${getModelPath("hostile")}: violated`);
  const paneTexts = [];
  for (const key of ["End", "]"]) {
    await pressKeys(key);
    paneTexts.push(...(await getTexts("#finding, #variables, #heap, #lanes")));
    equal(await page.locator("img, b, [onload]").count(), 0);
    equal(await page.locator("script").count(), 2);
  }
  for (const text of ["{|</script>|}", "{|<img src=x>|}#0", '{|<b>"\\N&amp;|}', "</text><img src=x>", '"</script><img src=x>']) {
    ok(paneTexts.join("").includes(text), text);
  }
  match(await page.textContent(".line"), /<\/script><script>document/);
});

testPage("a trail of 100,000 steps renders only the visible rows", ["check", getModelPath("long")], 1, async ({ page, getTexts, pressKeys, getStep, getRowSteps }) => {
  const getCounter = async () => (await getTexts("#variables .value"))[0];
  deepEqual([await getStep(), await getCounter(), (await getRowSteps()).at(-1)], [100_000, "100000", 100_000]);
  ok((await page.locator("body *").count()) < 1_000);
  await pressKeys("Home", "PageDown");
  equal(await getCounter(), "20");
  await page.fill("#slider", "54321");
  await page.click('.row[data-step="54320"]');
  deepEqual([await getCounter(), await getTexts(".row.current .effects")], ["54320", ["n: 54319 → 54320"]]);
  // A busy Chromium can drop a simulated wheel event.
  await page.locator("#lanes").evaluate((pane) => pane.scrollBy(0, 44_000));
  await page.waitForSelector('.row[data-step="55320"]');
});

testPage("filtering by a local shows the steps that use it", ECHO, 1, async ({ page, pressKeys, getRowSteps }) => {
  await pressKeys("]");
  await page.fill("#variable", "buffer");
  deepEqual(await getRowSteps(), [0, 1, 2, 10, 12, 14, 16, 17]);
});

testPage("filtering counts parameters, and only the options that were taken", PAXOS, 1, async ({ page, getRowSteps }) => {
  await page.setViewportSize({ width: 1440, height: 1200 });
  await page.fill("#variable", "ballot");
  deepEqual(await getRowSteps(), [0, 1, 2, 3, 4, 5, 6, 7, 9]);
  await page.fill("#variable", "promises");
  deepEqual(await getRowSteps(), [0, 3, 4, 5, 6, 7, 9]);
});

testPage("constants and flags are shown, also in the source", ["check", getModelPath("long"), "-D", "C.STEPS=3", "--no-reduce", "--workers", "1"], 1, async ({ getTexts }) => {
  deepEqual((await getTexts("#settings code")).sort(), ["--no-reduce", "--workers 1", "-D C.STEPS=3"]);
  deepEqual(await getTexts(".replaced + .replacement"), ["3"]);
});

testPage("a replay shows the constants of its trail", ["replay", getModelPath("long"), browser.trail], 1, async ({ getTexts }) => {
  deepEqual(await getTexts("#settings code"), ["-D C.STEPS=3"]);
});

testPage("a constant that an import replaces is marked in the source", PAXOS, 1, async ({ getTexts }) => {
  deepEqual([await getTexts(".replaced"), await getTexts(".replacement")], [["3", "false"], ["2", "true"]]);
});

testPage("the source pane's heading names the file that it shows", PAXOS, 1, async ({ page }) => {
  await page.locator("#file", { hasText: /^models\/paxos\.bir$/ }).waitFor();
  await page.locator("#source").evaluate((pane) => pane.scrollTo(0, 0));
  await page.locator("#file", { hasText: "paxos_broken.bir" }).waitFor();
});

for (const [name, args, keys, expected] of [
  ["Paxos", PAXOS, "k", "chooses Proposal { ballot: 0, value: Value#0 } from proposals (added by Proposer#0 in step 7)"],
  ["Raft", RAFT, "k", "chooses RequestVote { term: 1, to: Node#2, candidate: Node#1 } from network (added by Run#1 in step 2)"],
  ["Echo", ECHO, "]k", "Net.receive(port, socket) returns 1 (added by Handler#4 in step 18)"],
]) {
  testPage(`${name} shows the deciding message and its sender at every width`, args, 1, async ({ page, getTexts, pressKeys, getStep }) => {
    await pressKeys(...keys);
    for (const width of [1366, 1024, 390]) {
      await page.setViewportSize({ width, height: 800 });
      // The page is redrawn on the resize event, which precedes the next frame.
      await page.evaluate("new Promise(requestAnimationFrame)");
      equal((await getTexts("#current .effects div"))[0], expected);
      equal(await page.locator("#lanes .arrow.message.current").count(), 1);
      equal(await page.locator(".arrow-label.current").count(), 1);
      deepEqual(await page.locator(".arrow-label").evaluateAll(findOverlappingTexts), [], `at ${width} px`);
      deepEqual(await page.locator(".element").evaluateAll(findBrokenWords), [], `at ${width} px`);
      ok(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), `at ${width} px`);
    }
    await page.click("#current .origin button");
    equal(await getStep(), Number(/step (\d+)/.exec(expected)[1]));
  });
}

function findOverlappingTexts(elements) {
  const boxes = elements.map((element) => element.getBoundingClientRect());
  const overlaps = (a, b) => a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
  return elements.filter((_, index) => boxes.slice(0, index).some((box) => overlaps(box, boxes[index]))).map((element) => element.textContent);
}

function findBrokenWords(elements) {
  return elements.flatMap(({ firstChild: text, ownerDocument }) => [...text.data.matchAll(/\w+/g)].filter((word) => {
    const range = ownerDocument.createRange();
    range.setStart(text, word.index);
    range.setEnd(text, word.index + word[0].length);
    return range.getClientRects().length > 1;
  }).map(([word]) => word));
}

testPage("added and removed elements are marked in a collection of any size", ["check", getModelPath("large_set")], 1, async ({ page, getTexts, pressKeys }) => {
  await pressKeys("Home", "j");
  deepEqual(await getTexts("#variables ins"), ["Ticket { number: 91 }"]);
  deepEqual(await getTexts("#variables .value button"), ["… 22 more", "… 14 more"]);
  await page.locator("#variables .value button").first().click();
  equal(await page.locator("#variables .element").count(), 61);
  await pressKeys("End", "k");
  deepEqual(await getTexts("#variables :is(ins, del)"), ["Ticket { number: 91 }"]);
  const numbers = (await getTexts("#variables span.element")).map((text) => Number(/\d+/.exec(text)[0]));
  deepEqual(numbers.filter((number) => number % 2 === 1), [93]);
  deepEqual([numbers.length, await getTexts(".arrow-label.message")], [61, ["Ticket(91)"]]);
});

testPage("coverage is shown beside a trail, and the last step's line is in view", RAFT, 1, async ({ page }) => {
  match(await page.textContent(".line.current .count"), /^[1-9][\d,]*$/);
  match(await page.textContent("#finding"), /The search reached \d+ of \d+/);
  const [pane, line] = [await page.locator("#source").boundingBox(), await page.locator(".line.current").boundingBox()];
  ok(line.y >= pane.y && line.y + line.height <= pane.y + pane.height);
});

testPage("keys step after a violation is chosen from the list, and a reload keeps the view", ECHO, 1, async ({ page, pressKeys, getStep }) => {
  await page.focus("#findings");
  await page.selectOption("#findings", { index: 1 });
  await pressKeys("ArrowUp", "k", "t");
  equal(await getStep(), 18);
  await page.reload();
  deepEqual([await getStep(), await page.inputValue("#findings")], [18, "assertion at line 49 after 20 steps"]);
  equal(await page.evaluate("document.documentElement.style.colorScheme"), "dark");
});

testPage("Enter on a variable keeps the focus, and no backquote is shown", PAXOS, 1, async ({ page, pressKeys }) => {
  await page.focus('#variables button:text("votes")');
  await pressKeys("Enter");
  deepEqual([await page.inputValue("#variable"), await page.textContent(":focus")], ["votes", "votes"]);
  await pressKeys("Enter");
  equal(await page.inputValue("#variable"), "");
  for (const selector of ["header", "main"]) ok(!(await page.textContent(selector)).includes("`"), selector);
});

testPage("in a narrow window, the controls stay in view above each pane", PAXOS, 1, async ({ page }) => {
  await page.setViewportSize({ width: 390, height: 800 });
  await page.locator("#variables").scrollIntoViewIfNeeded();
  ok((await page.evaluate("scrollY")) > 800);
  equal((await page.locator("#controls").boundingBox()).y, 0);
});

test("axe-core finds no violation of roles, labels or contrast", async () => {
  const cases = [
    [getPageUrl(RAFT, 1), "kkk", "light", 1366],
    [getPageUrl(RAFT, 1), "kkk", "dark", 1366],
    [getPageUrl(ECHO, 1), "", "light", 390],
    [getPageUrl(HISTORY, 1), "", "dark", 1366],
    [getPageUrl(["check", getModelPath("lasso")], 1), "k", "dark", 1024],
    [getPageUrl(["check", getModelPath("pass"), "--coverage"], 0), "", "light", 1024],
  ];
  for (const [url, keys, colorScheme, width] of cases) {
    const { page } = await browser.open(url, { colorScheme, viewport: { width, height: 800 } });
    for (const key of keys) await page.keyboard.press(key);
    await page.evaluate(requireTool("axe-core").source);
    const findViolations = async (call) => {
      const { violations, passes } = await page.evaluate(call);
      ok(passes.some((rule) => rule.id === "color-contrast"));
      return violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.target} ${node.failureSummary}`));
    };
    deepEqual(await findViolations("axe.run()"), []);
    if (await page.isVisible("#lanes")) {
      // axe-core cannot determine the contrast of text under the drawing of the lanes.
      await page.locator("#lane-window svg").evaluate((drawing) => drawing.remove());
      deepEqual(await findViolations('axe.run("#lanes")'), []);
    }
    await page.close();
  }
});

test("Firefox steps through a page that is opened as a file", async (context) => {
  const firefox = await launchFirefox();
  context.after(() => firefox.close());
  const page = await firefox.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  await page.setViewport({ width: 1366, height: 800 });
  await page.goto(getPageUrl(RAFT, 1));
  const getText = (selector) => page.$eval(selector, (element) => element.textContent);
  await page.keyboard.press("ArrowUp");
  match(await getText("#current"), /^step 5, by Run#2chooses .* from network \(added by Run#1 in step 2\)/);
  equal(await getText("#variables del"), "RequestVote { term: 1, to: Node#2, candidate: Node#1 }");
  await page.click('.row[data-step="1"]');
  await page.click("#next");
  await page.reload();
  match(await getText("#current"), /^step 2, by Run#1/);
  deepEqual(errors, []);
});
