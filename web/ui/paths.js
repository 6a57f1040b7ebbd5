// What the views of directories and files share: links to paths, and deleting one.

import { encodePath, files } from "./api.js";
import { ask, h } from "./dom.js";

export const linkTo = (path, query) => `#/files${encodePath(path)}${query ? `?${new URLSearchParams(query)}` : ""}`;

export const child = (directory, name) => `${directory === "/" ? "" : directory}/${name}`;

export function breadcrumbs(path) {
  const names = path.split("/").filter(Boolean);
  const crumb = (name, index) => h("a", { href: linkTo(`/${names.slice(0, index + 1).join("/")}`) }, h("bdi", name));
  return h("h1.crumbs", h("a", { href: linkTo("/") }, "Files"), names.map(crumb));
}

export function askToDelete(path, status, then) {
  const recursive = status.type === "DIRECTORY";
  const act = () => files("DELETE", path, { op: "DELETE", recursive }).then(then);
  const warning = [h("code", path), recursive && " and all that it holds", " will be gone for good, not in the trash."];
  ask({ title: "Delete?", verb: "Delete", dangerous: true, act }, h("p", warning));
}
