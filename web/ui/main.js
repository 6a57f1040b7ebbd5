// Shows the view that the address names.

import { files, user } from "./api.js";
import { showCluster } from "./cluster.js";
import { showDirectory } from "./directory.js";
import { h, report } from "./dom.js";
import { showFile } from "./file.js";
import { showJob } from "./job.js";
import { showJobs } from "./jobs.js";
import { showNodes } from "./nodes.js";
import { showSignIn, showUser } from "./session.js";

let leaving = new AbortController();
let known = null;

// Each view gets an element of its own, so a late answer cannot draw over the next one.
async function route() {
  leaving.abort();
  leaving = new AbortController();
  const [place, query] = location.hash.slice(2).split("?");
  const [section, ...rest] = place.split("/").filter(Boolean);
  const view = { root: h("div.view"), signal: leaving.signal, query: new URLSearchParams(query) };
  for (const link of document.querySelectorAll("nav [data-section]")) {
    link.ariaCurrent = link.dataset.section === (["files", "jobs"].includes(section) ? section : "") ? "page" : null;
  }
  document.querySelector("main").replaceChildren(view.root);
  report(null);
  try {
    const names = rest.map(decodeURIComponent);
    document.title = `${names.at(-1) ?? section ?? "cluster"} · dfs`;
    known ??= await user();
    showUser(known);
    if (section === "files") {
      const path = `/${names.join("/")}`;
      const { FileStatus: status } = await files("GET", path, { op: "GETFILESTATUS" });
      await (status.type === "FILE" ? showFile(view, path, status) : showDirectory(view, path));
    } else if (section === "jobs") {
      await (names.length ? showJob(view, names[0]) : showJobs(view));
    } else if (section === "nodes") {
      await showNodes(view);
    } else {
      await showCluster(view);
    }
  } catch (error) {
    if (view.signal.aborted) return;
    if (error.exception === "InvalidToken") showSignIn(view, error.message);
    else if (error.exception === "AccessControlException" && !known) showSignIn(view);
    else report(error);
  }
}

addEventListener("hashchange", route);
route();
