// A job's attempts over time, a row for each node. All bars of one colour in a row are one path, however many.

import { card, empty, h, legend, svg } from "./dom.js";
import { count, duration, plural } from "./format.js";

const KINDS = {
  local: "Map, input on its node",
  rack: "Map, input in its rack",
  remote: "Map, input elsewhere",
  map: "Map",
  shuffle: "Reducer, while maps run",
  reduce: "Reducer",
  failed: "Failed",
  killed: "Killed",
};
// With more attempts than this, gaps between them would hide them.
const SPARSE = 400;

// `linkTo` gives the address of the page of rows that come after a node.
export function timeline({ duration: length, attempts, nodes, rows }, linkTo) {
  if (!attempts) return card("Timeline", null, empty("No task has started yet."));
  const kinds = new Set(rows.items.flatMap((node) => node.bars.map((bar) => bar.kind)));
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => h("small", duration(share * length)));
  const lines = rows.items.map((node) => row(node, length));
  const shown = h("small", `${rows.items.length} of ${count(nodes)} nodes · ${plural(attempts, "attempt")} on all`);
  const next = rows.next && h("a.button", { href: linkTo(rows.next) }, "Next");
  const pager = h("footer", shown, h("div.actions", h("a.button", { href: linkTo() }, "First"), next));
  return card(
    "Timeline",
    legend(Object.entries(KINDS).filter(([kind]) => kinds.has(kind))),
    h(attempts > SPARSE ? "div.timeline" : "div.timeline.sparse", lines),
    h("div.lane", h("span"), h("div.axis", ticks)),
    rows.items.length < nodes && pager,
  );
}

function row({ worker, lanes, bars }, length) {
  function onpointermove({ clientX, clientY, currentTarget }) {
    const box = currentTarget.getBoundingClientRect();
    const time = (length * (clientX - box.left)) / box.width;
    const lane = Math.floor((lanes * (clientY - box.top)) / box.height);
    const it = bars.findLast((bar) => bar.lane === lane && bar.from <= time && time <= bar.to);
    const others = it?.count > 1 ? ` and ${count(it.count - 1)} more` : "";
    currentTarget.title = it ? `${it.attempt}${others}: ${KINDS[it.kind]}, ${duration(it.to - it.from)}` : "";
  }
  const shape = ({ lane, from, to }) => `M${from} ${lane + 0.1}h${to - from}v.8h${from - to}z`;
  // In the order of KINDS, so that a failure lies on top.
  const byKind = Object.groupBy(bars, (bar) => bar.kind);
  const path = (kind) => kind in byKind && svg(`path.${kind}`, { d: byKind[kind].map(shape).join("") });
  const frame = { viewBox: `0 0 ${length} ${lanes}`, preserveAspectRatio: "none", role: "img", "--lanes": lanes };
  const picture = svg("svg", frame, { "aria-label": `The attempts on ${worker}` }, Object.keys(KINDS).map(path));
  return h("div.lane", h("code", worker), h("div", { onpointermove }, picture));
}
