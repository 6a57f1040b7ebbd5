// Shows the view that the address names.

import { files } from "./api.js";
import { showCluster } from "./cluster.js";
import { showDirectory } from "./directory.js";
import { h, report } from "./dom.js";
import { showFile } from "./file.js";
import { showJob } from "./job.js";
import { showJobs } from "./jobs.js";

let leaving = new AbortController();

// Each view gets an element of its own, so a late answer cannot draw over the next one.
async function route() {
  leaving.abort();
  leaving = new AbortController();
  const [place, query] = location.hash.slice(2).split("?");
  const [section, ...rest] = place.split("/").filter(Boolean);
  const view = { root: h("div.view"), signal: leaving.signal, query: new URLSearchParams(query), reload: route };
  for (const link of document.querySelectorAll("nav [data-section]")) {
    link.ariaCurrent = link.dataset.section === (section ?? "") ? "page" : null;
  }
  document.querySelector("main").replaceChildren(view.root);
  report(null);
  try {
    const names = rest.map(decodeURIComponent);
    document.title = `${names.at(-1) ?? section ?? "cluster"} · dfs`;
    if (section === "files") {
      const path = `/${names.join("/")}`;
      const { FileStatus: status } = await files("GET", path, { op: "GETFILESTATUS" });
      await (status.type === "FILE" ? showFile(view, path, status) : showDirectory(view, path));
    } else if (section === "jobs") {
      await (names.length ? showJob(view, names[0]) : showJobs(view));
    } else {
      await showCluster(view);
    }
  } catch (error) {
    if (!view.signal.aborted) report(error);
  }
}

addEventListener("hashchange", route);
route();
files("GET", "/", { op: "GETHOMEDIRECTORY" }).then(({ Path }) => {
  document.getElementById("user").textContent = Path.split("/").at(-1);
}, report);
