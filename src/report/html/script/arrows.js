// The arrows between lanes, with labels that do not overlap.

const LABEL_CHARACTER_WIDTH = 6.7;
const LABEL_HEIGHT = 14;

/** @typedef {{kind: string, label: string, start: Point, target: Point, isCurrent: boolean}} LaneArrow */
/** @typedef {Point & {width: number}} LabelBox The centre and the width. */

/**
 * Shortens `Vote { term: 2, from: 1 }` to `Vote(2,1)`. Above `maxLength`, a name before an enum value is dropped too.
 * @param {string} label
 * @param {number} maxLength
 */
function abbreviateLabel(label, maxLength) {
  if (label.includes('"')) return truncateText(label, maxLength);
  const positional = label.replace(/\w+: /g, "").replaceAll(" { ", "(").replaceAll(" }", ")").replaceAll(", ", ",");
  return truncateText(positional.length > maxLength ? positional.replace(/^\w+\((?=[A-Z])(.*)\)$/, "$1") : positional, maxLength);
}

/**
 * A position along `curve` for a label of `width` that overlaps none of `boxes`. It lies between two rows, clear of
 * their dots.
 * @param {Point[]} curve
 * @param {number} width
 * @param {LabelBox[]} boxes
 * @param {{left: number, right: number, bottom: number}} bounds
 */
function findLabelBox(curve, width, boxes, bounds) {
  const candidates = [0.7, 0.5, 0.85, 0.35, 0.2].flatMap((parameter) => {
    const point = getCurvePoint(curve, parameter);
    const x = Math.max(bounds.left + width / 2, Math.min(point.x, bounds.right - width / 2));
    const rowBorder = Math.round(point.y / ROW_HEIGHT) * ROW_HEIGHT;
    return [-1, 1].map((side) => ({ x, y: rowBorder + (side * LABEL_HEIGHT) / 2, width }));
  });
  /** @type {(box: LabelBox, other: LabelBox) => boolean} */
  const overlaps = (box, other) => Math.abs(box.x - other.x) < (box.width + other.width) / 2 + 4 && Math.abs(box.y - other.y) < LABEL_HEIGHT;
  return candidates.find((box) => box.y > 0 && box.y < bounds.bottom && !boxes.some((other) => overlaps(box, other)));
}

/**
 * The arrows of the current step are labelled first. An arrow has no label if no position is free.
 * @param {LaneArrow[]} arrows
 * @param {{left: number, right: number, bottom: number}} bounds
 */
function renderLaneArrows(arrows, bounds) {
  /** @type {LabelBox[]} */
  const boxes = [];
  const maxLength = Math.max(6, Math.floor((bounds.right - bounds.left) / LABEL_CHARACTER_WIDTH));
  const curves = [];
  const labels = [];
  for (const { kind, label, start, target, isCurrent } of arrows.toSorted((a, b) => Number(b.isCurrent) - Number(a.isCurrent))) {
    const classes = isCurrent ? `${kind} current` : kind;
    const direction = Math.sign(target.x - start.x);
    const tip = { x: target.x - 6 * direction, y: target.y - 6 };
    const curve = [start, { x: start.x + 18 * direction, y: start.y + 10 }, { x: tip.x - 14 * direction, y: tip.y - 14 }, tip];
    curves.push(createArrow(classes, curve));
    const text = kind === "notify" ? kind : abbreviateLabel(label, maxLength);
    const box = text !== "" && findLabelBox(curve, [...text].length * LABEL_CHARACTER_WIDTH, boxes, bounds);
    if (!box) continue;
    boxes.push(box);
    labels.push(createSvg("text", { class: `arrow-label ${classes}`, x: box.x, y: box.y }, [text]));
  }
  return [...curves, ...labels];
}
