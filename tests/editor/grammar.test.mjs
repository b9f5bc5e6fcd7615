// The TextMate grammar, on the engine that VS Code uses.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { requireTool } from "../../tools/javascript/require.mjs";

const oniguruma = requireTool("vscode-oniguruma");
const textmate = requireTool("vscode-textmate");

await oniguruma.loadWASM(readFileSync(requireTool.resolve("vscode-oniguruma/release/onig.wasm")));
const registry = new textmate.Registry({
  onigLib: Promise.resolve(oniguruma),
  loadGrammar: async () => JSON.parse(readFileSync("grammar/bir.tmLanguage.json", "utf8")),
});
const grammar = await registry.loadGrammar("source.bir");

// Pairs of a source line and the expected scope of its token between «…».
const EXPECTED = [
  ["«invariant» safe: n > 0;", "storage.type"],
  ["int «invariant»;", "source"],
  ["«count» := count + 1;", "source"],
  ["(«count» i in 0 .. 3: a[i]) > 1", "keyword.control"],
  ["«value» record Größe { int value; }", "storage.modifier"],
  ["record «Größe» { }", "entity.name.type"],
  ["if «value» do skip; end", "source"],
  ["é«if» := 1;", "source"],
  ["«lock» guard;", "support.type.primitive"],
  ["«lock»(guard);", "support.function"],
  ["for i in «0»..3 do", "constant.numeric"],
  ["for i in 0«..»3 do", "keyword.operator"],
  ["x := «1.5e-3f»;", "constant.numeric"],
  ["typedef type<«'a», 'b>;", "entity.name.type.parameter"],
  ["c := «'\"'»; // no string", "constant.character"],
  ["int «{|while // \"|}»;", "variable.other.escaped"],
  ['assert b: "«// no comment»";', "string.quoted.double"],
  ["«await» !busy;", "keyword.control"],
  ["«symmetric» Node[3];", "storage.type"],
  ["«refines» spec: \"spec.bir\" { }", "storage.type"],
  ["«step» grows: n >= old(n);", "storage.type"],
  ["/* a */ «end»", "keyword.control"],
];

for (const [marked, scope] of EXPECTED) {
  test(marked, () => {
    const [start, end] = [marked.indexOf("«"), marked.indexOf("»") - 1];
    const { tokens } = grammar.tokenizeLine(marked.replace(/[«»]/g, ""), textmate.INITIAL);
    const covering = tokens.filter((token) => token.startIndex < end && start < token.endIndex);
    assert.deepEqual(covering.map((token) => token.scopes.at(-1)), [`${scope}.bir`]);
  });
}
