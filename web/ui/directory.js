// A directory, a page of entries at a time, and uploads into it.

import { files, upload } from "./api.js";
import { ask, empty, h, meter, table } from "./dom.js";
import { bytes, count, mode, moment, plural } from "./format.js";
import { askToDelete, breadcrumbs, child, linkTo } from "./paths.js";

const PAGE = 100;

export async function showDirectory({ root, query }, path) {
  const [listing, uploads] = [h("section.card.flush"), h("div.uploads", { "aria-live": "polite" })];
  const list = async () => listing.replaceChildren(...(await entries(path, query.get("after"), list)));

  async function store(chosen) {
    const lines = chosen.map((file) => h("div.notice", h("bdi", file.name), meter(0)));
    uploads.replaceChildren(...lines);
    for (const [index, file] of chosen.entries()) {
      const line = lines[index];
      try {
        await upload(child(path, file.name), file, (share) => line.lastChild.replaceWith(meter(share)));
        line.remove();
      } catch (error) {
        line.replaceWith(h("p.notice.bad", `${file.name} was not stored: ${error.message}`));
      }
    }
    await list();
  }

  function onchange() {
    store([...picker.files]);
    picker.value = "";
  }
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange });
  root.addEventListener("dragover", (event) => event.preventDefault());
  root.addEventListener("drop", (event) => {
    event.preventDefault();
    store([...event.dataTransfer.files]);
  });
  const actions = [
    h("button", { onclick: () => askForFolder(path, list) }, "New folder"),
    h("button.primary", { onclick: () => picker.click() }, "Upload"),
  ];
  await list();
  root.append(h("div.heading", breadcrumbs(path), h("div.actions", actions, picker)), uploads, listing);
}

function askForFolder(path, then) {
  const act = ({ name }) => files("PUT", child(path, name), { op: "MKDIRS" }).then(then);
  const field = h("input", {
    name: "name",
    required: true,
    pattern: "(?!\\.\\.?$)[^\\/]+",
    title: "One name, without /",
  });
  ask({ title: "New folder", verb: "Create", act }, h("label", "Name", field));
}

async function entries(path, after, refresh) {
  const { DirectoryListing: batch } = await files("GET", path, { op: "LISTSTATUS_BATCH", startafter: after });
  const all = batch.partialListing.FileStatuses.FileStatus;
  const shown = all.slice(0, PAGE);
  const more = all.length - shown.length + batch.remainingEntries;
  const pathOf = (entry) => child(path, entry.pathSuffix);
  const isFile = (entry) => entry.type === "FILE";
  const name = (entry) => h(isFile(entry) ? "a.file" : "a.folder", { href: linkTo(pathOf(entry)) }, entry.pathSuffix);
  const remove = (entry) => {
    const onclick = () => askToDelete(pathOf(entry), entry, refresh);
    return h("button.quiet", { onclick, "aria-label": `Delete ${entry.pathSuffix}` }, "Delete");
  };
  const columns = [
    ["Name", ".name", name],
    ["Size", ".number", (entry) => (isFile(entry) ? bytes(entry.length) : plural(entry.childrenNum, "item"))],
    ["Replicas", ".number.wide", (entry) => isFile(entry) && count(entry.replication)],
    ["Owner", ".wide", (entry) => entry.owner],
    ["Mode", ".wide", (entry) => h("code", mode(entry.permission))],
    ["Modified", ".wide", (entry) => moment(entry.modificationTime)],
    ["", ".number", remove],
  ];
  const nothing = after ? "No names come after that." : "This folder is empty. Drop files here to upload them.";
  const body = shown.length ? table(columns, shown) : empty(nothing);
  return more || after ? [body, pager(path, more, shown.at(-1)?.pathSuffix)] : [body];
}

function pager(path, more, last) {
  const skip = h("input", { placeholder: "Skip to names after…", "aria-label": "Skip to names after" });
  skip.addEventListener("change", () => location.assign(linkTo(path, { after: skip.value })));
  const next = more > 0 && h("a.button", { href: linkTo(path, { after: last }) }, "Next");
  const first = h("a.button", { href: linkTo(path) }, "First");
  return h("footer", skip, h("div.actions", h("small", `${count(more)} more`), first, next));
}
