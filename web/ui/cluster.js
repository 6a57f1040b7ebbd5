// The cluster: its space, its health, its traffic and its nodes.

import { follow, get } from "./api.js";
import { throughputChart } from "./chart.js";
import { badge, card, empty, h, tile, update } from "./dom.js";
import { bytes, count, grouped, inNaturalOrder, plural } from "./format.js";
import { linkToNodes, nodeTable, space, troubles } from "./nodes.js";

// Beyond this many nodes, the page sums them up by rack. Beyond this many racks, it shows the troubled ones first.
const NODES_SHOWN = 48;
const RACKS_SHOWN = 60;
const TROUBLED_SHOWN = 10;

const total = (datanodes) => Object.values(datanodes).reduce((sum, nodes) => sum + nodes, 0);

export function showCluster({ root, signal }) {
  return follow(signal, 2000, async () => {
    const cluster = await get("/cluster");
    const nodes = await (total(cluster.datanodes) > NODES_SHOWN ? manyNodes(cluster.racks) : fewNodes());
    update(
      root,
      h("div.heading", h("h1", "Cluster"), h("span.muted", `hdfs://${cluster.leader} · dfs ${cluster.version}`)),
      cluster.safe_mode && h("p.notice.warn", "Safe mode is on: files cannot change, and repair rests."),
      h("div.tiles", healthTile(cluster), spaceTile(cluster), nodesTile(cluster), namespaceTile(cluster)),
      throughputChart(cluster.throughput),
      nodes,
    );
  });
}

function healthTile({ health, copying, datanodes }) {
  if (!health) return tile("Health", "Counting…");
  const faults = [
    [health.missing, "missing"],
    [health.corrupt, "corrupt"],
    [health.under_replicated, "short of replicas"],
    [health.mis_replicated, "on one rack only"],
  ].filter(([blocks]) => blocks);
  const lines = faults.map(([blocks, fault]) => h("small", `${plural(blocks, "block")} ${fault}`));
  const repair = copying > 0 && h("small", `${count(copying)} being copied`);
  const verdict = (kind, text, ...more) => tile("Health", h(`span.verdict.${kind}`, text), lines, repair, more);
  if (health.missing || health.corrupt) return verdict("bad", "Unreadable");
  if (faults.length) return verdict("warn", "At risk");
  if (!datanodes.live) return verdict("warn", "No storage");
  return verdict("good", "Healthy", h("small", "Every block has its replicas"));
}

function spaceTile({ usage }) {
  const detail = h("small", `${bytes(usage.remaining)} free of ${bytes(usage.capacity)}`);
  return tile("Stored", bytes(usage.used), space(usage), detail);
}

function nodesTile({ datanodes, racks }) {
  const states = Object.entries(datanodes).map(([state, nodes]) => `${count(nodes)} ${state}`);
  const all = h("a", { href: linkToNodes() }, count(total(datanodes)));
  return tile("Datanodes", all, h("small", [...states, plural(racks.length, "rack")].join(" · ")));
}

function namespaceTile({ inodes, health }) {
  return tile("Files and folders", count(inodes), health && h("small", plural(health.blocks, "block")));
}

async function fewNodes() {
  const { items } = await get("/admin/datanodes", { limit: NODES_SHOWN });
  if (!items.length) return card("Datanodes", null, empty("None has joined yet. Start one with dfs datanode."));
  const rack = ([name, members]) => card(name, h("small", plural(members.length, "node")), members.map(row));
  return h("div.racks", grouped(items, (node) => node.rack).map(rack));
}

function row(node) {
  const summary = `${plural(node.replicas, "replica")} · ${bytes(node.used)} · ${bytes(node.remaining)} free`;
  const name = h("div.spread", h("code", node.address), badge(node.state));
  return h("div.node", name, node.live && [space(node), h("small", summary)], troubles(node));
}

async function manyNodes(racks) {
  const { items, next } = await get("/admin/datanodes", { troubled: true, limit: TROUBLED_SHOWN });
  const all = next && h("a", { href: linkToNodes({ troubled: true }) }, "All");
  const ranked = racks.toSorted((a, b) => b.troubled - a.troubled || inNaturalOrder(a.name, b.name));
  const shown = ranked.slice(0, RACKS_SHOWN);
  const left = shown.length < racks.length && h("small", `${shown.length} of ${count(racks.length)}`);
  return [
    items.length > 0 && card("Datanodes out of order", all, nodeTable(items)),
    card("Racks", left, h("div.rack-sums", shown.map(rackSum))),
  ];
}

function rackSum({ name, nodes, troubled, usage }) {
  const fault = troubled > 0 && h("small.verdict.warn", ` · ${count(troubled)} out of order`);
  const link = h("a", { href: linkToNodes({ rack: name }) }, name);
  return h("div", link, space(usage), h("small", `${plural(nodes, "node")} · ${bytes(usage.used)}`), fault);
}
