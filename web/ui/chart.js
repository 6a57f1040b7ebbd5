// Reads and writes over time.

import { card, h, legend, svg } from "./dom.js";
import { bytes, duration } from "./format.js";

const MINUTE = 60_000;
const rate = (number) => `${bytes(number)}/s`;

export function throughputChart(samples) {
  const latest = samples.at(-1) ?? { time: 0, read: 0, written: 0 };
  const span = Math.max(MINUTE, latest.time - (samples[0] ?? latest).time);
  const peak = Math.max(1024, ...samples.flatMap((sample) => [sample.read, sample.written]));
  const top = 2 ** Math.ceil(Math.log2(peak));
  const x = (sample) => 100 - (100 * (latest.time - sample.time)) / span;
  const series = (name) => {
    const points = samples.map((sample) => `${x(sample)},${100 - (100 * sample[name]) / top}`).join(" ");
    const area = svg("polygon", { points: `${x(samples[0] ?? latest)},100 ${points} 100,100` });
    return svg(`g.${name}`, area, svg("polyline", { points }));
  };
  const frame = { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img" };
  return card(
    "Throughput",
    legend([
      ["read", `Read ${rate(latest.read)}`],
      ["written", `Written ${rate(latest.written)}`],
    ]),
    h(
      "div.chart",
      h(
        "div.scale",
        [top, top / 2, 0].map((value) => h("small", rate(value))),
      ),
      svg("svg", frame, { "aria-label": `At most ${rate(peak)}` }, series("written"), series("read")),
      h("div.axis", h("small", `${duration(span)} ago`), h("small", "now")),
    ),
  );
}
