// Builds elements. A string only ever becomes a text node or an attribute's value, never markup.

function build(element, classes, parts) {
  if (classes.length) element.classList.add(...classes);
  for (const part of parts.flat(3)) {
    if (part instanceof Node || typeof part === "string") element.append(part);
    else if (part) for (const [name, value] of Object.entries(part)) assign(element, name, value);
  }
  return element;
}

function assign(element, name, value) {
  if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
  else if (name.startsWith("--")) element.style.setProperty(name, value);
  else if (value != null && value !== false) element.setAttribute(name, value);
}

// `h("a.button", { href }, "Text")`. Parts are children, arrays of them, or attributes; false ones are left out.
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, parts);
}

export function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

// Replaces only the children that differ, so that a refresh keeps the focus and the selection in the others.
export function update(parent, ...children) {
  const wanted = children.flat().filter(Boolean);
  while (parent.children.length > wanted.length) parent.lastElementChild.remove();
  wanted.forEach((child, index) => {
    const old = parent.children[index];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
}

export function report(error) {
  const trouble = document.getElementById("trouble");
  trouble.hidden = !error;
  trouble.textContent = error?.message ?? "";
}

export const card = (title, aside, ...body) => h("section.card", h("header", h("h2", title), aside), body);

export const badge = (state) => h(`span.badge.${state}`, state);

export const empty = (text) => h("p.empty", text);

export const meter = (share, kind = "") => h(`span.meter${kind}`, { "--share": Math.min(share || 0, 1) });

export const tile = (label, value, ...more) => h("div.card.tile", h("h2", label), h("strong", value), more);

export const legend = (entries) =>
  h(
    "ul.legend",
    entries.map(([kind, text]) => h(`li.${kind}`, text)),
  );

// A column is `[heading, classes, cell of a row]`.
export function table(columns, rows) {
  const head = h(
    "tr",
    columns.map(([heading, classes]) => h(`th${classes}`, heading)),
  );
  const line = (row) =>
    h(
      "tr",
      columns.map(([, classes, cell]) => h(`td${classes}`, cell(row))),
    );
  return h("table", h("thead", head), h("tbody", rows.map(line)));
}

// A form that gives its values to `act`, and says why if that fails. Its method keeps them out of any URL.
export function form({ title, verb, dangerous, act, cancel }, ...body) {
  const cause = h("p.notice.bad", { role: "alert", hidden: true });
  const confirm = h(dangerous ? "button.danger" : "button.primary", verb);
  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await act(Object.fromEntries(new FormData(event.target)));
    } catch (error) {
      Object.assign(cause, { textContent: error.message, hidden: false });
    }
    confirm.disabled = false;
  }
  const buttons = h("footer", cancel && h("button", { type: "button", onclick: cancel }, "Cancel"), confirm);
  return h("form", { method: "dialog", onsubmit }, h("h2", title), body, cause, buttons);
}

// A modal form, which closes once `act` has succeeded.
export function ask(question, ...body) {
  const close = () => dialog.close();
  const act = (values) => question.act(values).then(close);
  const content = form({ ...question, act, cancel: close }, ...body);
  const dialog = h("dialog", { "aria-label": question.title, onclose: () => dialog.remove() }, content);
  document.querySelector(".view").append(dialog);
  dialog.showModal();
}
