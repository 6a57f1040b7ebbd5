// One job, followed until it ends: its progress, attempts, counters and logs.

import { follow, get, post } from "./api.js";
import { ask, badge, card, h, meter, tile, update } from "./dom.js";
import { count, moment, percent } from "./format.js";
import { elapsed } from "./jobs.js";
import { linkTo } from "./paths.js";
import { timeline } from "./timeline.js";

const NODES_AT_ONCE = 25;
const LOGS_AT_ONCE = 50;

export function showJob({ root, signal, query }, id) {
  const path = `/jobs/${encodeURIComponent(id)}`;
  const [summary, logs] = [h("div.stack"), logList(path)];
  const rows = { limit: NODES_AT_ONCE, after: query.get("after") };
  const linkToRows = (after) => `#${path}${after ? `?${new URLSearchParams({ after })}` : ""}`;
  root.append(summary, logs.element);
  return follow(signal, 500, async () => {
    // The status comes first, so that the attempts of a finished job are its last.
    const job = await get(path);
    const [chart] = await Promise.all([get(`${path}/timeline`, rows), logs.refresh()]);
    const kill = job.finished === null && h("button.danger", { onclick: () => askToKill(job, path) }, "Kill");
    update(
      summary,
      h("div.heading", h("div", h("h1", job.name, " ", badge(job.state)), h("small", `${job.id} · ${job.user}`)), kill),
      job.error && h("pre.notice.bad", job.error),
      job.warnings.length > 0 && h("p.notice.warn", job.warnings.join("\n")),
      h("div.tiles", phase("Maps", job.maps), phase("Reducers", job.reducers), time(job), output(job)),
      timeline(chart, linkToRows),
      counters(job.counters),
    );
    return job.finished === null;
  });
}

function askToKill(job, path) {
  const act = () => post(`${path}/kill`);
  ask({ title: "Kill this job?", verb: "Kill", dangerous: true, act }, h("p", `${job.name} will leave no output.`));
}

function phase(label, { total, done, running, progress }) {
  if (!total) return tile(label, "None");
  const detail = `${count(done)} of ${count(total)} done${running ? ` · ${count(running)} running` : ""}`;
  return tile(label, percent(progress), meter(progress), h("small", detail));
}

const time = (job) => tile("Time", elapsed(job), h("small", `from ${moment(job.submitted)}`));

function output(job) {
  const path = job.output.replace(/^hdfs:\/\/[^/]*/, "");
  const isThere = job.state === "succeeded" && path.startsWith("/");
  return tile("Output", isThere ? h("a.long", { href: linkTo(path) }, path) : h("span.long", path));
}

function counters(groups) {
  const line = ([name, value]) => h("div.spread", h("dt", name), h("dd", count(value)));
  const group = ([name, values]) => h("div", h("h3", name), h("dl", Object.entries(values).map(line)));
  const all = Object.entries(groups).map(group);
  return all.length > 0 && card("Counters", null, h("div.counters", all));
}

// Entries are kept from one refresh to the next, so that those which the reader has opened stay open.
function logList(path) {
  const [entries, list] = [new Map(), h("div")];
  let wanted = LOGS_AT_ONCE;
  function onclick() {
    wanted += LOGS_AT_ONCE;
    refresh();
  }
  const more = h("button", { onclick }, "More");
  const element = card("Logs", null, list, more);
  element.hidden = true;

  async function refresh() {
    const page = await get(`${path}/logs`, { limit: wanted });
    for (const { attempt, worker, status, error, stderr } of page.items) {
      if (!entries.has(attempt)) entries.set(attempt, list.appendChild(h("details")));
      const entry = entries.get(attempt);
      const text = [error, stderr].filter(Boolean).join("\n\n");
      const title = h("summary", h("code", attempt), h("small", `${worker} ${status}`), error && badge("failed"));
      update(entry, title, h("pre", text));
      entry.hidden = !text && !status;
    }
    more.hidden = !page.next;
    element.hidden = !page.next && [...entries.values()].every((entry) => entry.hidden);
  }
  return { element, refresh };
}
