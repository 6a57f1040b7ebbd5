// The form that submits a built-in job.

import { post } from "./api.js";
import { ask, h } from "./dom.js";

const JOBS = {
  wordcount: "Counts each word.",
  grep: "Counts the matches of a regular expression.",
  sort: "Sorts whole lines.",
  secondarysort: "Orders rows of a key and a number by key, then by number.",
  flow: "Sums the traffic of each phone number.",
  weblog: "Counts the page views of each province.",
  teragen: "Makes rows for terasort.",
  terasort: "Sorts the rows that teragen made.",
  teravalidate: "Checks the output of terasort.",
  distcp: "Copies a tree.",
};

const lines = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

function setting(line) {
  const cut = line.indexOf("=");
  if (cut < 1) throw new Error(`The setting "${line}" is not KEY=VALUE.`);
  return [line.slice(0, cut).trim(), line.slice(cut + 1).trim()];
}

export function askForJob() {
  // With one key for the form, a second click after a lost answer starts no second job.
  const headers = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
  async function act({ job, inputs, rows, output, regex, reducers, settings }) {
    const config = Object.fromEntries(lines(settings).map(setting));
    if (regex) config["mapreduce.mapper.regex"] = regex;
    const request = {
      job,
      inputs: lines(rows ?? inputs),
      output,
      config,
      reducers: reducers ? Number(reducers) : null,
    };
    location.assign(`#/jobs/${(await post("/jobs", request, headers)).id}`);
  }

  const field = (label, tag, attributes) => h("label", label, h(tag, { spellcheck: "false" }, attributes));
  const inputs = field("Inputs, one on each line", "textarea", {
    name: "inputs",
    required: true,
    placeholder: "/books",
  });
  const rows = field("Rows", "input", { name: "rows", required: true, placeholder: "1000000" });
  const regex = field("Regular expression", "input", { name: "regex", required: true });
  const [about, particular] = [h("small"), h("div.fields")];
  function onchange() {
    about.textContent = JOBS[choice.value];
    particular.replaceChildren(...({ teragen: [rows], grep: [inputs, regex] }[choice.value] ?? [inputs]));
  }
  const choice = h(
    "select",
    { name: "job", onchange },
    Object.keys(JOBS).map((name) => h("option", name)),
  );
  onchange();
  ask(
    { title: "Run a job", verb: "Run", act },
    h("label", "Job", choice, about),
    particular,
    field("Output folder", "input", { name: "output", required: true, placeholder: "/counts" }),
    field("Reducers", "input", { name: "reducers", type: "number", min: 0, placeholder: "the job's own number" }),
    field("Settings, one on each line", "textarea", { name: "settings", placeholder: "KEY=VALUE" }),
  );
}
