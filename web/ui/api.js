// Calls the namenode, with the token that this tab signed in with, if it did.

import { h, report } from "./dom.js";

// Not a cookie, which the browser would send to every port of this host, and with other sites' requests.
export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
  forget: () => sessionStorage.removeItem("token"),
};

const proof = (shown = token.get()) => (shown ? { Authorization: `Bearer ${shown}` } : {});

export const encodePath = (path) => path.split("/").map(encodeURIComponent).join("/");

function url(path, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value != null);
  return `${location.origin}${path}?${new URLSearchParams(given)}`;
}

export const fileUrl = (path, parameters) => url(`/webhdfs/v1${encodePath(path)}`, parameters);

const SILENCE = "The namenode does not answer.";
const FOLLOWER = "This namenode does not lead. Sign in with a token, or open the leader's page.";

function refusal(body, status) {
  const { exception, message } = body?.RemoteException ?? { message: `The server answered ${status}.` };
  return Object.assign(new Error(message), { exception });
}

async function send(address, { headers, ...options } = {}) {
  const asked = fetch(address, { redirect: "manual", headers: { ...proof(), ...headers }, ...options });
  const response = await asked.catch(() => Promise.reject(new Error(SILENCE)));
  if (response.type === "opaqueredirect") throw new Error(FOLLOWER);
  if (!response.ok) throw refusal(await response.json().catch(() => null), response.status);
  return response;
}

// The user whom these pages act as, or would with `candidate` for a token.
export async function user(candidate) {
  const response = await send(fileUrl("/", { op: "GETHOMEDIRECTORY" }), { headers: proof(candidate) });
  return (await response.json()).Path.split("/").at(-1);
}

export const get = async (path, parameters = {}) => (await send(url(`/api/v1${path}`, parameters))).json();

export async function post(path, body, headers) {
  const options = { method: "POST", headers: { "Content-Type": "application/json", ...headers } };
  return (await send(url(`/api/v1${path}`, {}), { ...options, body: JSON.stringify(body) })).json();
}

export const files = async (method, path, parameters) => (await send(fileUrl(path, parameters), { method })).json();

export const read = async (path, length) => (await send(fileUrl(path, { op: "OPEN", length }))).arrayBuffer();

// For the click on a link to a file. A link cannot show the token, and `fetch` would hold the whole file in memory.
export function download(event) {
  if (!token.get()) return;
  event.preventDefault();
  const field = h("input", { type: "hidden", name: "token", value: token.get() });
  const form = document.body.appendChild(h("form", { method: "post", action: event.currentTarget.href }, field));
  form.submit();
  form.remove();
}

// Not `fetch`, which cannot tell how far an upload has come.
export function upload(path, file, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", fileUrl(path, { op: "CREATE", data: true }));
    for (const header of Object.entries(proof())) request.setRequestHeader(...header);
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onload = () => (request.status === 201 ? resolve() : reject(refusal(request.response, request.status)));
    request.onerror = () => reject(new Error(SILENCE));
    request.send(file);
  });
}

// Runs `step` again and again while the page is seen, until the view is left or `step` returns false.
export async function follow(signal, period, step) {
  let failed = false;
  while (!signal.aborted) {
    const started = performance.now();
    try {
      const more = await step();
      if (failed && !signal.aborted) report(null);
      failed = false;
      if (more === false) return;
    } catch (error) {
      if (error.exception === "InvalidToken") throw error;
      failed = true;
      if (!signal.aborted) report(error);
    }
    // A slow step earns a longer rest. A hidden page gets no animation frames, and so rests until it is seen.
    const rest = Math.max(period, 4 * (performance.now() - started));
    await new Promise((resume) => setTimeout(() => requestAnimationFrame(resume), rest));
  }
}
