// The heap as boxes and arrows. The variables that refer to an object are tags on its box.

const MAX_OBJECTS = 80;
const MAX_ELEMENTS = 10;
const MAX_TAGS = 6;

/**
 * At most `MAX_OBJECTS` objects: those closest in allocation order to the changed ones.
 * @param {StateView} state
 */
function selectVisibleObjects(state) {
  const allObjects = [...state].filter(([, group]) => group.kind === "object");
  const hasChanged = allObjects.map(([, group]) => group.isNew || group.hasShrunk || group.cells.some((cell) => cell.isChanged));
  const changedIndices = [...hasChanged.keys()].filter((index) => hasChanged[index]).slice(0, MAX_OBJECTS);
  const distances = allObjects.map((_, index) => Math.min(changedIndices.length > 0 ? Infinity : index, ...changedIndices.map((other) => Math.abs(other - index))));
  const nearest = new Set([...allObjects.keys()].sort((a, b) => distances[a] - distances[b]).slice(0, MAX_OBJECTS));
  return { objects: new Map(allObjects.filter((_, index) => nearest.has(index))), total: allObjects.length };
}

/**
 * Lays the objects out as trees that grow to the right, so that a list is one row.
 * @param {StateView} objects
 * @param {number} columns How many objects without references share a row.
 */
function layOutObjects(objects, columns) {
  /** @param {number} id */
  const getChildren = (id) => objects.get(id)?.cells.flatMap((cell) => getReferents(cell.content)).filter((other) => objects.has(other)) ?? [];
  const referenced = new Set([...objects.keys()].flatMap(getChildren));
  /** @type {Map<number, {row: number, rows: number, column: number}>} */
  const positions = new Map();
  let row = 0;
  /** @type {(id: number, column: number) => void} */
  const visit = (id, column) => {
    const position = { row, rows: 1, column };
    positions.set(id, position);
    for (const child of getChildren(id)) if (!positions.has(child)) visit(child, column + 1);
    row = Math.max(row, position.row + 1);
    position.rows = row - position.row;
  };
  const sources = [...objects.keys()].filter((id) => !referenced.has(id));
  const isolatedObjects = sources.filter((id) => getChildren(id).length === 0);
  for (const id of [...sources, ...referenced]) if (!positions.has(id) && !isolatedObjects.includes(id)) visit(id, 0);
  isolatedObjects.forEach((id, index) => positions.set(id, { row: row + Math.floor(index / columns), rows: 1, column: index % columns }));
  return positions;
}

/**
 * For each object, the variables that refer to it.
 * @param {StateView} state
 */
function createReferenceTags(state) {
  /** @type {Map<number, HTMLElement[]>} */
  const tags = new Map();
  for (const group of state.values()) {
    for (const cell of group.kind === "object" ? [] : group.cells) {
      for (const target of getReferents(cell.content)) {
        const existingTags = tags.get(target) ?? [];
        if (existingTags.length === MAX_TAGS || state.get(target)?.name === cell.label) continue;
        const tag = createHtml("span", cell.isChanged ? "tag changed" : "tag", [cell.label]);
        tag.title = group.name;
        tags.set(target, [...existingTags, group.kind === "frame" ? applyThreadColour(group.name, tag) : tag]);
      }
    }
  }
  return tags;
}

/**
 * The curve from the right edge of `field` to the title of the box `to`, relative to `diagram`.
 * @param {DOMRect} field
 * @param {DOMRect} from
 * @param {DOMRect} to
 * @param {DOMRect} diagram
 */
function computePointerCurve(field, from, to, diagram) {
  /** @type {(x: number, y: number) => Point} */
  const toLocal = (x, y) => ({ x: x - diagram.left, y: y - diagram.top });
  const y = field.top + field.height / 2;
  if (to.left > from.right) {
    return [toLocal(from.right, y), toLocal(from.right + 24, y), toLocal(to.left - 24, to.top + 11), toLocal(to.left - 1, to.top + 11)];
  }
  // A backward pointer is routed around the boxes, to the target's lower right corner or its right side.
  if (Math.abs(to.top - from.top) < 30 && to.right < from.left) {
    const below = Math.max(from.bottom, to.bottom) + 34;
    return [toLocal(from.right, y), toLocal(from.right + 60, below + 10), toLocal(to.right - 14, below), toLocal(to.right - 14, to.bottom + 1)];
  }
  const beside = Math.max(from.right, to.right) + 34;
  return [toLocal(from.right, y), toLocal(beside, y), toLocal(beside, to.top + 11), toLocal(to.right + 1, to.top + 11)];
}

/**
 * @param {Group} object
 * @param {Player} player
 */
function createObjectBox(object, player) {
  const { cells, omissionNote } = selectVisibleCells(object, object.cells[0]?.label === "[0]" ? MAX_ELEMENTS : MAX_CELLS);
  const fields = cells.map((cell) => ({ cell, value: createHtml("div", cell.label ? "" : "whole", [renderCellValue(cell, player)]) }));
  const rows = fields.flatMap(({ cell, value }) => [cell.label !== "" && createHtml("span", "", [cell.label]), value]);
  const kind = object.head ? getContentText(object.head.content) : "";
  const title = createHtml("div", object.isNew || object.hasShrunk ? "name changed" : "name", [
    createButton("plain", object.name, () => player.filterBy(object.name)),
    !object.name.startsWith(`${kind}#`) && createHtml("span", "dim", [` ${kind}`]),
  ]);
  return { fields, box: createHtml("div", "object", [title, createHtml("div", "cells", [...rows, omissionNote && createHtml("span", "whole", [omissionNote])])]) };
}

/**
 * @param {StateView} state
 * @param {Player} player
 */
function drawHeap(state, player) {
  const pane = getElement("heap");
  const tags = createReferenceTags(state);
  const { objects, total } = selectVisibleObjects(state);
  getElement("object-count").textContent = total > objects.size ? `${objects.size} of ${formatNumber(total)} objects` : "";
  const boxes = new Map([...objects].map(([id, object]) => [id, createObjectBox(object, player)]));
  const hasWideBoxes = [...objects.values()].some((object) => object.cells.some((cell) => cell.label === ""));
  const positions = layOutObjects(objects, Math.max(1, Math.floor(pane.clientWidth / (hasWideBoxes ? 380 : 190))));
  const items = [...positions].map(([id, { row, rows, column }]) => {
    const item = createHtml("div", "", [tags.size > 0 && createHtml("div", "tags", tags.get(id)), boxes.get(id)?.box ?? null]);
    item.style.gridArea = `${row + 1} / ${column + 1} / span ${rows}`;
    return item;
  });
  const diagram = createHtml("div", "diagram", items);
  const { scrollTop, scrollLeft } = pane;
  setChildren(pane, [diagram]).scrollTo(scrollLeft, scrollTop);
  const diagramRect = diagram.getBoundingClientRect();
  const pointers = [...boxes.values()].flatMap(({ box, fields }) =>
    fields.flatMap(({ cell, value }) =>
      getReferents(cell.content).map((target) => {
        const to = boxes.get(target)?.box.getBoundingClientRect();
        const curve = to && computePointerCurve(value.getBoundingClientRect(), box.getBoundingClientRect(), to, diagramRect);
        return curve ? createArrow(cell.isChanged ? "updated" : "", curve) : null;
      }),
    ),
  );
  diagram.append(createSvg("svg", { "aria-hidden": "true" }, pointers));
  scrollToFirstChange(pane);
}
