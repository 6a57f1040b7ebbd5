// A file: its facts, which nodes hold its blocks, and its first bytes.

import { download, files, fileUrl, read } from "./api.js";
import { card, empty, h, tile } from "./dom.js";
import { bytes, count, grouped, mode, moment, plural } from "./format.js";
import { askToDelete, breadcrumbs, linkTo } from "./paths.js";

const BLOCKS_SHOWN = 64;
const TEXT_SHOWN = 32 << 10;
const BYTES_DUMPED = 256;
const LARGEST_PICTURE = 16 << 20;
// No SVG: it can hold scripts.
const PICTURES = /\.(png|jpe?g|gif|webp)$/i;

export async function showFile({ root, query }, path, status) {
  const leave = () => location.assign(linkTo(path.slice(0, path.lastIndexOf("/"))));
  const link = { href: fileUrl(path, { op: "OPEN" }), download: path.split("/").at(-1), onclick: download };
  const actions = [
    h("button", { onclick: () => askToDelete(path, status, leave) }, "Delete"),
    h("a.button.primary", link, "Download"),
  ];
  root.append(
    h("div.heading", breadcrumbs(path), h("div.actions", actions)),
    h(
      "div.tiles",
      tile("Size", bytes(status.length), h("small", plural(status.length, "byte"))),
      tile("Replicas", count(status.replication), h("small", `in blocks of ${bytes(status.blockSize)}`)),
      tile("Owner", status.owner, h("small", `${status.group} · ${mode(status.permission)}`)),
      tile("Modified", h("span.long", moment(status.modificationTime))),
    ),
  );
  if (!status.length) return;
  // The blocks come first, since they are what explains a file that cannot be read.
  root.append(await blockMap(path, status, Number(query.get("offset")) || 0));
  root.append(await preview(path, status));
}

async function blockMap(path, status, offset) {
  const range = { op: "GETFILEBLOCKLOCATIONS", offset, length: BLOCKS_SHOWN * status.blockSize };
  const blocks = (await files("GET", path, range)).BlockLocations.BlockLocation.slice(0, BLOCKS_SHOWN);
  const replicas = blocks.flatMap((block, column) => block.topologyPaths.map((place) => ({ block, column, place })));
  const cell = ({ block, column }) => {
    const title = `${bytes(block.length)} from byte ${count(block.offset)}, on ${plural(block.names.length, "node")}`;
    const kind = block.corrupt ? ".bad" : block.names.length < status.replication ? ".warn" : "";
    return h(`i${kind}`, { title, "--column": column + 1 });
  };
  const lane = (label, cells) => h("div.lane", label, h("div.blocks", { "--columns": blocks.length }, cells));
  const node = ([place, held]) => {
    const cut = place.lastIndexOf("/");
    return lane(h("span", h("code", place.slice(cut + 1)), " ", h("small", place.slice(0, cut))), held.map(cell));
  };
  const lost = blocks.flatMap((block, column) => (block.names.length ? [] : h("i.bad", { "--column": column + 1 })));
  const end = blocks.length ? blocks.at(-1).offset + blocks.at(-1).length : status.length;
  const next = end < status.length && h("a", { href: linkTo(path, { offset: end }) }, " Next");
  return card(
    "Blocks",
    h("small", `${plural(blocks.length, "block")}, ${bytes(offset)} to ${bytes(end)}`, next),
    grouped(replicas, (replica) => replica.place).map(node),
    lost.length > 0 && lane(h("span.verdict.bad", "On no node"), lost),
  );
}

async function preview(path, { length }) {
  if (PICTURES.test(path) && length <= LARGEST_PICTURE) {
    const src = URL.createObjectURL(new Blob([await read(path)], { type: "application/octet-stream" }));
    const onerror = (event) => event.target.replaceWith(empty("This is no picture that the browser can show."));
    return card("Preview", null, h("img", { src, alt: path, onload: () => URL.revokeObjectURL(src), onerror }));
  }
  const start = new Uint8Array(await read(path, TEXT_SHOWN));
  const isText = !start.includes(0);
  const shown = isText ? start : start.subarray(0, BYTES_DUMPED);
  const text = isText ? new TextDecoder().decode(shown, { stream: shown.length < length }) : dump(shown);
  return card("Preview", shown.length < length && h("small", `the first ${bytes(shown.length)}`), h("pre", text));
}

function dump(data) {
  const hex = (number, digits) => number.toString(16).padStart(digits, "0");
  const letter = (byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : ".");
  const line = (_, row) => {
    const part = [...data.subarray(16 * row, 16 * row + 16)];
    const digits = part.map((byte) => hex(byte, 2)).join(" ");
    return `${hex(16 * row, 4)}  ${digits.padEnd(48)} ${part.map(letter).join("")}`;
  };
  return Array.from({ length: Math.ceil(data.length / 16) }, line).join("\n");
}
