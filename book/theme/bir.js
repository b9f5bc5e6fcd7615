// Registers the BIR language with highlight.js. mdBook highlights the page before this runs, so BIR blocks are
// highlighted again.

/**
 * The part of highlight.js 10 that is used here.
 * @typedef {object} Highlighter
 * @property {(name: string, language: () => object) => void} registerLanguage
 * @property {(block: Element) => void} highlightBlock
 * @property {object} C_LINE_COMMENT_MODE
 * @property {object} C_BLOCK_COMMENT_MODE
 * @property {object} QUOTE_STRING_MODE
 */

{
  /** @type {Highlighter} */
  const highlighter = Reflect.get(globalThis, "hljs");
  highlighter.registerLanguage("bir", () => ({
    keywords: {
      $pattern: /[\w$\u00c0-\uffff]+/,
      keyword:
        "system const enum record typealias extension virtual fun function thread typedef ptypedef expdef actiondef " +
        "loc active throwable extends returns transient lazy wrap visible invisible live atomic while for in if " +
        "elseif else choose when do try catch end skip goto return invoke reflect assert assume throw exit start " +
        "let new shl shr ushr kindof instanceof",
      type: "boolean int long float double tid string",
      literal: "true false null NaNf pINFf nINFf NaNd pINFd nINFd",
      built_in: "lock unlock wait unwait notify notifyAll lockAvailable hasLock wasNotified threadTerminated",
    },
    contains: [
      highlighter.C_LINE_COMMENT_MODE,
      highlighter.C_BLOCK_COMMENT_MODE,
      highlighter.QUOTE_STRING_MODE,
      { className: "string", begin: /'(\\.[^']*|[^'\\])'/ },
      { className: "number", begin: /\b\d\w*(\.\d\w*)?/ },
      // Contextual keywords, which are identifiers in other positions.
      { className: "keyword", begin: /\b(invariant|reachable|ltl|ctl|linearizable|lockfree|constraint|step|refines|label)(?= \S+:)|\b(forall|exists|count)(?= \S+(, \S+)* in )/ },
      { className: "keyword", begin: /\b(main|daemon|strong|fair|top|value|volatile|ghost|on|at|use|init|await|module|import|symmetric|never)(?= [\w{(!"])/ },
      { className: "keyword", begin: /\b(break|continue)(?=;)/ },
      { className: "keyword", begin: /\b(sum|min|max|with|any)(?= \w+(, \w+)* in )|\b(where|is|match|case|with)(?= [\w{(!])/ },
      { className: "type", begin: /\b(set|bag|seq|map)(?=<\w)/ },
      { className: "built_in", begin: /\b(load|store|swap|fetchAdd|fetchOr|fetchAnd|cas|weakCas|fence|free)(?=\()/ },
      { className: "built_in", begin: /\b(always|eventually|next|until|release|[AE][XFGU])(?=\()/ },
    ],
  }));
  document.querySelectorAll("code.language-bir").forEach((block) => highlighter.highlightBlock(block));
}
