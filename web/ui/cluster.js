// The cluster: its space, its health, its traffic and its nodes.

import { follow, get } from "./api.js";
import { throughputChart } from "./chart.js";
import { badge, card, empty, h, meter, tile, update } from "./dom.js";
import { bytes, count, grouped, percent, plural } from "./format.js";

// Beyond this many, a node in good order is a square and not a row.
const NODES_IN_DETAIL = 48;

export function showCluster({ root, signal }) {
  return follow(signal, 2000, async () => {
    const cluster = await get("/cluster");
    update(
      root,
      h("div.heading", h("h1", "Cluster"), h("span.muted", `hdfs://${cluster.leader} · dfs ${cluster.version}`)),
      cluster.safe_mode && h("p.notice.warn", "Safe mode is on: files cannot change, and repair rests."),
      h("div.tiles", healthTile(cluster), spaceTile(cluster), nodesTile(cluster), namespaceTile(cluster)),
      throughputChart(cluster.throughput),
      racks(cluster.datanodes),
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
  if (!datanodes.some((node) => node.live)) return verdict("warn", "No storage");
  return verdict("good", "Healthy", h("small", "Every block has its replicas"));
}

function spaceTile({ usage }) {
  const detail = h("small", `${bytes(usage.remaining)} free of ${bytes(usage.capacity)}`);
  return tile("Stored", bytes(usage.used), space(usage), detail);
}

// Replicas in colour, and in grey what else lies on the disks.
function space({ capacity, used, remaining }) {
  const bar = meter(used / capacity, remaining < capacity / 10 ? ".bad" : "");
  bar.style.setProperty("--taken", 1 - remaining / capacity || 0);
  bar.title = `${percent(used / capacity)} replicas, ${percent(remaining / capacity)} free`;
  return bar;
}

function nodesTile({ datanodes }) {
  const states = grouped(datanodes, (node) => node.state).map(([state, nodes]) => `${count(nodes.length)} ${state}`);
  const racks = plural(new Set(datanodes.map((node) => node.rack)).size, "rack");
  return tile("Datanodes", count(datanodes.length), h("small", [...states, racks].join(" · ")));
}

function namespaceTile({ inodes, health }) {
  return tile("Files and folders", count(inodes), health && h("small", plural(health.blocks, "block")));
}

function racks(nodes) {
  if (!nodes.length) return card("Datanodes", null, empty("None has joined yet. Start one with dfs datanode."));
  const isPlain = (node) => nodes.length > NODES_IN_DETAIL && node.state === "live" && !node.failed_dirs;
  const rack = ([name, members]) =>
    card(
      name,
      h("small", plural(members.length, "node")),
      members.some(isPlain) && h("div.squares", members.filter(isPlain).map(square)),
      members.filter((node) => !isPlain(node)).map(row),
    );
  return h("div.racks", grouped(nodes, (node) => node.rack).map(rack));
}

const summary = (node) => `${plural(node.replicas, "replica")} · ${bytes(node.used)} · ${bytes(node.remaining)} free`;

function square(node) {
  return h("i", { title: `${node.address}\n${summary(node)}`, "--share": 1 - node.remaining / node.capacity || 0 });
}

function row(node) {
  return h(
    "div.node",
    h("div.spread", h("code", node.address), badge(node.state)),
    node.live && [space(node), h("small", summary(node))],
    node.failed_dirs > 0 && h("small.verdict.bad", plural(node.failed_dirs, "failed disk")),
    node.blocks_to_move > 0 && h("small", `${plural(node.blocks_to_move, "block")} to move`),
  );
}
