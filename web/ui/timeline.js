// A job's attempts over time, a row for each node. All bars of one colour in a row are one path, however many.

import { card, empty, h, legend, svg } from "./dom.js";
import { duration, grouped } from "./format.js";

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

const isMap = (attempt) => attempt.attempt.startsWith("m");
const endOf = (attempt) => attempt.started + attempt.duration;

export function timeline(attempts) {
  if (!attempts.length) return card("Timeline", null, empty("No task has started yet."));
  const start = attempts[0].started;
  const lastEnd = (some) => some.reduce((last, attempt) => Math.max(last, endOf(attempt)), start + 1);
  const scale = { start, length: lastEnd(attempts) - start, mapsEnd: lastEnd(attempts.filter(isMap)) };
  const kinds = new Set();
  const rows = grouped(attempts, (attempt) => attempt.worker).map((node) => row(node, scale, kinds));
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => h("small", duration(share * scale.length)));
  return card(
    "Timeline",
    legend(Object.entries(KINDS).filter(([kind]) => kinds.has(kind))),
    h(attempts.length > SPARSE ? "div.timeline" : "div.timeline.sparse", rows),
    h("div.lane", h("span"), h("div.axis", ticks)),
  );
}

// The `[kind, from, to]` of each part of an attempt.
function phases(attempt, { mapsEnd }) {
  const [from, to] = [attempt.started, endOf(attempt)];
  if (attempt.state === "failed" || attempt.state === "killed") return [[attempt.state, from, to]];
  if (isMap(attempt)) return [[attempt.locality ?? "map", from, to]];
  const turn = Math.min(Math.max(mapsEnd, from), to);
  const parts = [
    ["shuffle", from, turn],
    ["reduce", turn, to],
  ];
  return parts.filter(([, from, to]) => from < to);
}

function row([worker, attempts], scale, kinds) {
  const [lanes, shapes] = [[], {}];
  for (const attempt of attempts) {
    let lane = lanes.findIndex((taken) => endOf(taken.at(-1)) <= attempt.started);
    if (lane < 0) lane = lanes.push([]) - 1;
    lanes[lane].push(attempt);
    for (const [kind, from, to] of phases(attempt, scale)) {
      shapes[kind] = `${shapes[kind] ?? ""}M${from - scale.start} ${lane + 0.1}h${to - from}v.8h${from - to}z`;
      kinds.add(kind);
    }
  }
  function onpointermove({ clientX, clientY, currentTarget }) {
    const box = currentTarget.getBoundingClientRect();
    const time = scale.start + (scale.length * (clientX - box.left)) / box.width;
    const lane = lanes[Math.floor((lanes.length * (clientY - box.top)) / box.height)];
    const it = lane?.find((attempt) => attempt.started <= time && time <= endOf(attempt));
    currentTarget.title = it ? `${it.attempt}: ${it.state}, ${duration(it.duration)}` : "";
  }
  const frame = { viewBox: `0 0 ${scale.length} ${lanes.length}`, preserveAspectRatio: "none", role: "img" };
  const paths = Object.entries(shapes).map(([kind, d]) => svg(`path.${kind}`, { d }));
  const bars = svg("svg", frame, { "--lanes": lanes.length, "aria-label": `${attempts.length} attempts` }, paths);
  return h("div.lane", h("code", worker), h("div", { onpointermove }, bars));
}
