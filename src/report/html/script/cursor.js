// A cursor into a timeline: the state after one step, and the changes of that step.

/** @typedef {{label: string, variable: string, content: Content, before: Content | null, isChanged: boolean}} Cell */
/** @typedef {{kind: string, name: string, depth: number, head: Cell | null, cells: Cell[], isNew: boolean, hasShrunk: boolean}} Group */
/** @typedef {Map<number, Group>} StateView */

const ABSENT = -1;

class TimelineCursor {
  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.decoder = new ContentDecoder(timeline);
    this.lastStep = timeline.deltas.length - 1;
    this.step = -1;
    /** The content index of each cell, or `ABSENT`. */
    this.cellContents = new Int32Array(timeline.cells.length).fill(ABSENT);
    /** @type {number[]} The undo stack: the content index that each applied update replaced. */
    this.replaced = [];
  }

  /** @param {number} step */
  getUpdates(step) {
    const [, , , updates] = this.timeline.deltas[step];
    return updates;
  }

  /** @param {number} step */
  seekTo(step) {
    while (this.step < step) {
      const updates = this.getUpdates(++this.step);
      for (let offset = 0; offset < updates.length; offset += 2) {
        const cell = Number(updates[offset]);
        this.replaced.push(this.cellContents[cell]);
        this.cellContents[cell] = updates[offset + 1] ?? ABSENT;
      }
    }
    while (this.step > step) {
      const updates = this.getUpdates(this.step--);
      for (let offset = updates.length - 2; offset >= 0; offset -= 2) {
        this.cellContents[Number(updates[offset])] = this.replaced.pop() ?? ABSENT;
      }
    }
  }

  /** Maps each cell that the current step updates to its previous content index. */
  getPreviousContents() {
    const updates = this.step === 0 ? [] : this.getUpdates(this.step);
    const replaced = this.replaced.slice(this.replaced.length - updates.length / 2);
    return new Map(replaced.map((content, offset) => [updates[2 * offset], content]));
  }

  /** @returns {StateView} */
  buildState() {
    /** @type {StateView} */
    const state = new Map();
    const previousContents = this.getPreviousContents();
    this.cellContents.forEach((content, index) => {
      if (content === ABSENT) return;
      const [id, isHead, label, variable] = this.timeline.cells[index];
      const [kind, name, depth] = this.timeline.groups[id];
      const group = state.get(id) ?? { kind, name, depth, head: null, cells: [], isNew: false, hasShrunk: false };
      state.set(id, group);
      const old = previousContents.get(index);
      const before = old === undefined || old === ABSENT ? null : this.decoder.getContent(old);
      const cell = { label, variable, content: this.decoder.getContent(content), before, isChanged: old !== undefined };
      if (isHead) {
        group.head = cell;
        group.isNew = old === ABSENT;
      } else {
        group.cells.push(cell);
      }
    });
    for (const cell of previousContents.keys()) {
      const [groupId] = this.timeline.cells[Number(cell)];
      const group = state.get(groupId);
      if (group && this.cellContents[Number(cell)] === ABSENT) group.hasShrunk = true;
    }
    return state;
  }

  /** @param {number} step */
  getDescriptions(step) {
    const [, , descriptions] = this.timeline.deltas[step];
    return descriptions.map((description) => this.timeline.descriptions[description]);
  }

  /** For each thread name, its start and end steps, alternating. A name can be reused by a later thread. */
  computeLifetimes() {
    const { threads, cells, groups, deltas } = this.timeline;
    /** @type {Map<string, number[]>} */
    const lifetimeBounds = new Map(threads.map((thread) => [thread, []]));
    const roots = cells.map(([group, isHead]) => {
      const [kind, name, depth] = groups[group];
      return isHead && kind === "frame" && depth === 0 ? lifetimeBounds.get(name) : undefined;
    });
    deltas.forEach(([, , , updates], step) => {
      for (let offset = 0; offset < updates.length; offset += 2) {
        const bounds = roots[Number(updates[offset])];
        if (bounds && (bounds.length % 2 === 0) === (updates[offset + 1] !== null)) bounds.push(step);
      }
    });
    return lifetimeBounds;
  }

  /**
   * `null` for the initial state.
   * @param {number} step
   */
  getThread(step) {
    const [thread] = this.timeline.deltas[step];
    return thread === null ? null : this.timeline.threads[thread];
  }
}

/**
 * Each thread's frames, innermost first.
 * @param {StateView} state
 */
function getCallStacks(state) {
  /** @type {Map<string, Group[]>} */
  const stacks = new Map();
  const frames = [...state.values()].filter((group) => group.kind === "frame");
  frames.sort((a, b) => parseThreadIndex(a.name) - parseThreadIndex(b.name) || b.depth - a.depth);
  for (const frame of frames) {
    const stack = stacks.get(frame.name);
    if (stack) stack.push(frame);
    else stacks.set(frame.name, [frame]);
  }
  return stacks;
}
