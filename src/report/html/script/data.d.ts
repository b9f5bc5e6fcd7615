// The data that `data.rs` and `timeline.rs` embed in the page. A `span` is an index into `Page.spans`.

interface Page {
  summary: string;
  diagnostics: string;
  /** The replaced constants. `define` is `null` if an import gives the value. */
  constants: [span: number, value: string, define: string | null][];
  flags: string[];
  lines: [offset: number, className: string, text: string][][];
  imports: [firstLine: number, path: string][];
  findings: Finding[];
  properties: Property[];
  coverage: { isExhaustive: boolean; hasCounts: boolean; sites: Site[] } | null;
  spans: Span[];
}

interface Span {
  start: number;
  end: number;
  /** In `Page.lines`, which continues with the imported files. */
  line: number;
  /** The line as it is shown. */
  label: string;
  excerpt: string;
}

interface Property {
  name: string;
  kind: string;
  status: "holds" | "violated" | "not decided";
  span: number;
}

interface Site {
  kind: "step" | "guard" | "assertion" | "premise";
  span: number;
  isReached: boolean;
  count: number | null;
}

interface Finding {
  title: string;
  /** False for a simulated execution without a violation. */
  isViolation: boolean;
  message: string;
  span: number | null;
  values: string[];
  threads: ThreadStatus[];
  remarks: [after: number, scope: string, text: string][];
  loopStart: number | null;
  race: { variable: string; accesses: RacingAccess[]; cause: string | null } | null;
  history: CallHistory | null;
  timeline: Timeline | null;
}

interface CallHistory {
  calls: HistoryCall[];
  /** What the specification does in place of the failing return. */
  explanation: string;
}

/** `end` and `outcome` are `null` while the call is pending. */
interface HistoryCall {
  thread: string;
  text: string;
  outcome: string | null;
  call: { event: number; step: number };
  end: { event: number; step: number } | null;
  isFailing: boolean;
}

interface ThreadStatus {
  name: string;
  span: number | null;
  status: string;
  awaits: WaitReason[];
}

type WaitReason =
  | { kind: "lock"; lock: string; holder: string }
  | { kind: "notification"; lock: string }
  | { kind: "condition"; readings: { place: string; value: string }[] };

interface RacingAccess {
  thread: string;
  span: number;
  writes: boolean;
  isAtomic: boolean;
  holds: string[];
  step: number | null;
}

interface Timeline {
  threads: string[];
  groups: [kind: "globals" | "frame" | "object", name: string, depth: number][];
  cells: [group: number, isHead: boolean, label: string, variable: string][];
  contents: EncodedContent[];
  parts: (string | Part)[];
  descriptions: string[];
  variables: string[];
  /** The initial state, and then one for each step. `updates` has each cell followed by its content. */
  deltas: [thread: number | null, span: number | null, descriptions: number[], updates: (number | null)[], accessed: number[]][];
  /** A rendezvous is a link from a step to itself, with the thread that receives the message. */
  links: [from: number, to: number, kind: string, label: string, recipient: string | null][];
}

/** The numbers are indices into `Timeline.parts`, except for `base`, which is an index into `Timeline.contents`. */
type EncodedContent =
  | number
  | number[]
  | { part: number; span: number }
  | { base: number; splices: [start: number, removedCount: number, inserted: number[]][] };

/** Text, followed by an element if the content is a collection. `targets` are the groups that the part references. */
type Part = [text: string, element: string | null, targets: number[]];

interface Content {
  parts: Part[];
  span: number | null;
}
