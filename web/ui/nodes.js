// The datanodes, a page at a time: all of them, a rack's, or those that are out of order.

import { follow, get } from "./api.js";
import { badge, empty, h, meter, table, update } from "./dom.js";
import { bytes, count, percent, plural } from "./format.js";

const PAGE = 50;

export const linkToNodes = (query) => `#/nodes?${new URLSearchParams(query)}`;

// Replicas in colour, and in grey what else lies on the disks.
export function space({ capacity, used, remaining }) {
  const bar = meter(used / capacity, remaining < capacity / 10 ? ".bad" : "");
  bar.style.setProperty("--taken", 1 - remaining / capacity || 0);
  bar.title = `${percent(used / capacity)} replicas, ${percent(remaining / capacity)} free`;
  return bar;
}

export const troubles = (node) => [
  node.failed_dirs > 0 && h("small.verdict.bad", plural(node.failed_dirs, "failed disk")),
  node.blocks_to_move > 0 && h("small", `${plural(node.blocks_to_move, "block")} to move`),
];

const COLUMNS = [
  ["Datanode", "", (node) => h("code", node.address)],
  ["Rack", ".wide", (node) => h("a", { href: linkToNodes({ rack: node.rack }) }, node.rack)],
  ["State", ".state", (node) => [badge(node.state), troubles(node)]],
  ["Replicas", ".number.wide", (node) => node.live && count(node.replicas)],
  ["Stored", ".number", (node) => node.live && bytes(node.used)],
  ["", ".progress.wide", (node) => node.live && space(node)],
  ["Free", ".number.wide", (node) => node.live && bytes(node.remaining)],
];

export const nodeTable = (nodes) => table(COLUMNS, nodes);

export function showNodes({ root, signal, query }) {
  const { after, ...filter } = Object.fromEntries(query);
  const title = `Datanodes${filter.rack ? ` of ${filter.rack}` : ""}${filter.troubled ? " out of order" : ""}`;
  const list = h("section.card.flush");
  root.append(h("div.heading", h("h1", title)), list);
  return follow(signal, 2000, async () => {
    const { items, next } = await get("/admin/datanodes", { ...filter, after, limit: PAGE });
    const first = after && h("a.button", { href: linkToNodes(filter) }, "First");
    const later = next && h("a.button", { href: linkToNodes({ ...filter, after: next }) }, "Next");
    const pager = (first || later) && h("footer", h("span"), h("div.actions", first, later));
    update(list, items.length ? nodeTable(items) : empty("There is none."), pager);
  });
}
