// The wait-for graph of a deadlock: from each thread to what it awaits, and from a lock to its holder.

const MAX_WAITING_THREADS = 16;
const MAX_NODE_LABEL_LENGTH = 24;

/** @typedef {{label: string, isThread: boolean, next: [node: string, label: string][]}} WaitNode */

/** @param {WaitReason} reason */
function formatWaitReason(reason) {
  if (reason.kind === "lock") return reason.lock;
  if (reason.kind === "notification") return `notify(${reason.lock})`;
  const variableNames = reason.readings.map((variable) => variable.place).join(", ");
  return variableNames ? `a change of ${variableNames}` : "a guard that stays false";
}

/** @param {ThreadStatus[]} threads */
function buildWaitNodes(threads) {
  /** @type {Map<string, WaitNode>} */
  const nodes = new Map();
  /** @type {(label: string, isThread: boolean) => [string, WaitNode]} */
  const internNode = (label, isThread) => {
    const key = `${isThread} ${label}`;
    const node = nodes.get(key) ?? { label, isThread, next: [] };
    nodes.set(key, node);
    return [key, node];
  };
  for (const { name, awaits } of threads) {
    const [, thread] = internNode(name, true);
    for (const reason of awaits) {
      const [key, awaited] = internNode(formatWaitReason(reason), false);
      thread.next.push([key, "awaits"]);
      if (reason.kind === "lock") awaited.next = [[internNode(reason.holder, true)[0], "held by"]];
    }
  }
  return nodes;
}

/**
 * The nodes reachable from `key`, itself included, in depth-first order.
 * @param {Map<string, WaitNode>} nodes
 * @param {string} key
 * @param {Set<string>} visited
 */
function collectReachable(nodes, key, visited = new Set()) {
  if (visited.has(key)) return visited;
  visited.add(key);
  nodes.get(key)?.next.forEach(([next]) => collectReachable(nodes, next, visited));
  return visited;
}

/**
 * The point at which the line from the centre of `node` to `towards` crosses the node's border.
 * @param {Point & {width: number}} node
 * @param {Point} towards
 */
function intersectBorder(node, towards) {
  const [dx, dy] = [towards.x - node.x, towards.y - node.y];
  const scale = Math.min((node.width / 2 + 3) / Math.abs(dx), 15 / Math.abs(dy));
  return { x: node.x + dx * scale, y: node.y + dy * scale };
}

/**
 * Assigns the nodes to two columns. A simple cycle goes down one and up the other; otherwise threads are on the left.
 * @param {Map<string, WaitNode>} nodes
 */
function layOutWaitColumns(nodes) {
  const order = [...[...nodes.keys()].reduce((visited, key) => collectReachable(nodes, key, visited), new Set())];
  const isCycle = order.every((key, index) => {
    const next = nodes.get(key)?.next ?? [];
    return next.length === 1 && next[0][0] === order[(index + 1) % order.length];
  });
  const half = order.length / 2;
  if (isCycle) return { gap: 68, columns: [[order[0], ...order.slice(half + 1).reverse()], order.slice(1, half + 1)] };
  return { gap: 40, columns: [true, false].map((isThread) => order.filter((key) => nodes.get(key)?.isThread === isThread)) };
}

/** @param {ThreadStatus[]} threadStatuses */
function renderWaitForGraph(threadStatuses) {
  const nodes = buildWaitNodes(threadStatuses.filter((thread) => thread.awaits.length > 0).slice(0, MAX_WAITING_THREADS));
  if (nodes.size === 0) return null;
  const { gap, columns } = layOutWaitColumns(nodes);
  const height = gap * (Math.max(...columns.map((column) => column.length)) - 1) + 28;
  const positions = new Map(columns.flatMap((column, columnIndex) => column.map((key, row) => {
    const label = truncateText(nodes.get(key)?.label ?? "", MAX_NODE_LABEL_LENGTH);
    return [key, { x: columnIndex ? 115 : -115, y: gap * (row - (column.length - 1) / 2), label, width: 16 + 7.3 * label.length }];
  })));
  const shapes = [...nodes].flatMap(([key, { label, isThread, next }]) => {
    const position = positions.get(key);
    if (!position) return [];
    const shape = createSvg("g", { class: "node" }, [
      createSvg("title", {}, [label]),
      createSvg("rect", { x: position.x - position.width / 2, y: position.y - 12, width: position.width, height: 24, rx: isThread ? 12 : 2 }),
      createSvg("text", { x: position.x, y: position.y }, [position.label]),
    ]);
    const arrows = next.map(([target, edgeLabel]) => {
      const other = positions.get(target) ?? position;
      const [start, end] = [intersectBorder(position, other), intersectBorder(other, position)];
      const middle = { x: (start.x + end.x) / 2, y: (start.y + end.y) / 2 };
      return createArrow(collectReachable(nodes, target).has(key) ? "cycle" : "", [start, middle, middle, end], edgeLabel);
    });
    return [...arrows, isThread ? applyThreadColour(label, shape) : shape];
  });
  const width = 2 * Math.max(...[...positions.values()].map((position) => Math.abs(position.x) + position.width / 2 + 2));
  const viewBox = `${-width / 2} ${-height / 2} ${width} ${height}`;
  return createSvg("svg", { class: "waits", role: "img", "aria-label": "Who waits for whom", width, viewBox }, shapes);
}
