// The contents of a timeline's cells: their decoding, and the elements by which two of them differ.

const MAX_CACHED_CONTENTS = 512;

class ContentDecoder {
  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    /** @type {Map<number, Content>} The recently decoded edited contents. */
    this.cache = new Map();
  }

  /**
   * @param {number} index
   * @returns {Part}
   */
  getPart(index) {
    const part = this.timeline.parts[index];
    return typeof part === "string" ? [part, null, []] : part;
  }

  /**
   * @param {number} index
   * @returns {Content}
   */
  getContent(index) {
    const encoded = this.timeline.contents[index];
    if (typeof encoded === "number") return { parts: [this.getPart(encoded)], span: null };
    if (Array.isArray(encoded)) return { parts: encoded.map((part) => this.getPart(part)), span: null };
    if ("span" in encoded) return { parts: [this.getPart(encoded.part)], span: encoded.span };
    const content = this.cache.get(index) ?? this.applyEdits(index);
    if (this.cache.size === MAX_CACHED_CONTENTS) this.cache.clear();
    this.cache.set(index, content);
    return content;
  }

  /**
   * Decodes an edited content from the nearest base that is cached or stored whole.
   * @param {number} index
   * @returns {Content}
   */
  applyEdits(index) {
    const edits = [];
    let base = index;
    for (;;) {
      const encoded = this.timeline.contents[base];
      if (typeof encoded === "number" || !("base" in encoded) || this.cache.has(base)) break;
      edits.push(encoded.splices);
      base = encoded.base;
    }
    const parts = [...this.getContent(base).parts];
    for (const [start, removedCount, inserted] of edits.reverse().flat()) {
      parts.splice(start, removedCount);
      // One at a time, since the number of arguments of a call is limited.
      inserted.forEach((part, offset) => parts.splice(start + offset, 0, this.getPart(part)));
    }
    return { parts, span: null };
  }
}

/** @param {Content} content */
function getContentText(content) {
  return content.parts.map(([text, element]) => text + (element ?? "")).join("");
}

/** @param {Content} content */
function getReferents(content) {
  return content.parts.flatMap(([, , targets]) => targets);
}

/**
 * The indices of the parts of `content` whose elements `other` lacks. Of equal elements, those in a common prefix or
 * suffix are matched first.
 * @param {Content} content
 * @param {Content} other
 */
function findUnmatchedElements({ parts }, { parts: otherParts }) {
  const maxCommonCount = Math.min(parts.length, otherParts.length);
  /** @type {(left: Part | undefined, right: Part | undefined) => boolean} */
  const isEqual = (left, right) => left?.[0] === right?.[0] && left?.[1] === right?.[1];
  let [prefixLength, suffixLength] = [0, 0];
  while (prefixLength < maxCommonCount && isEqual(parts[prefixLength], otherParts[prefixLength])) prefixLength++;
  while (prefixLength + suffixLength < maxCommonCount && isEqual(parts.at(-1 - suffixLength), otherParts.at(-1 - suffixLength))) suffixLength++;
  /** @type {Map<string | null, number>} */
  const counts = new Map();
  for (const [, element] of otherParts.slice(prefixLength, otherParts.length - suffixLength)) counts.set(element, (counts.get(element) ?? 0) + 1);
  const unmatched = [];
  for (let index = prefixLength; index < parts.length - suffixLength; index++) {
    const [, element] = parts[index];
    const count = counts.get(element) ?? 0;
    if (count > 0) counts.set(element, count - 1);
    else if (element !== null) unmatched.push(index);
  }
  return unmatched;
}
