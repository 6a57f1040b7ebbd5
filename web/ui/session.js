// Signing in with a token, and out again.

import { token, user } from "./api.js";
import { ask, form, h } from "./dom.js";

const SIGN_IN = {
  title: "Sign in",
  verb: "Sign in",
  async act(values) {
    const candidate = values.token.trim();
    await user(candidate);
    token.set(candidate);
    location.reload();
  },
};

function fields() {
  const shape = { required: true, pattern: "\\s*[\\w\\-=]+\\s*", title: "One line of letters, digits, - and _" };
  const input = h("input", { name: "token", type: "password", autocomplete: "off", autofocus: true }, shape);
  const maker = h("code", "dfs token create USER --out FILE");
  return [h("label", "Token", input), h("small", "The superuser makes one with ", maker, ". Only this tab keeps it.")];
}

// The form, for a reader who cannot go on without it. A token that has lapsed comes with the `cause`.
export function showSignIn({ root }, cause) {
  showUser(null);
  root.replaceChildren(h("section.card.sign-in", form(SIGN_IN, cause && h("p.notice.warn", cause), fields())));
}

function signOut() {
  token.forget();
  location.reload();
}

export function showUser(name) {
  const button = (text, onclick) => h("button.quiet", { onclick }, text);
  const change = token.get() ? button("Sign out", signOut) : name && button("Sign in", () => ask(SIGN_IN, fields()));
  const who = h("span", { id: "user", title: "The user that these pages act as" }, name);
  document.getElementById("session").replaceChildren(who, change ?? "");
}
