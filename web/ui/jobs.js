// The list of jobs.

import { follow, get } from "./api.js";
import { badge, empty, h, meter, table, update } from "./dom.js";
import { count, duration, moment } from "./format.js";
import { askForJob } from "./submit.js";

export const elapsed = (job) => duration((job.finished ?? Date.now()) - job.submitted);

const COLUMNS = [
  ["Job", ".name", (job) => [h("a", { href: `#/jobs/${job.id}` }, job.name), h("small", job.id)]],
  ["State", "", (job) => badge(job.state)],
  ["Progress", ".progress.wide", (job) => meter(job.progress, `.${job.state}`)],
  ["Tasks", ".number.wide", (job) => count(job.maps.total + job.reducers.total)],
  ["User", ".wide", (job) => job.user],
  ["Submitted", ".wide", (job) => moment(job.submitted)],
  ["Time", ".number", elapsed],
];

export function showJobs({ root, signal, query }) {
  const list = h("section.card.flush");
  root.append(h("div.heading", h("h1", "Jobs"), h("button.primary", { onclick: askForJob }, "Run a job")), list);
  return follow(signal, 1000, async () => {
    const { items, next } = await get("/jobs", { limit: 50, after: query.get("after") });
    const older = next && h("footer", h("a.button", { href: `#/jobs?after=${next}` }, "Older"));
    update(list, items.length ? table(COLUMNS, items) : empty("No job has run yet."), older);
  });
}
