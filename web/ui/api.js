// Calls the namenode. The browser adds the token, where one was asked for.

import { report } from "./dom.js";

export const encodePath = (path) => path.split("/").map(encodeURIComponent).join("/");

function url(path, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value != null);
  return `${location.origin}${path}?${new URLSearchParams(given)}`;
}

export const fileUrl = (path, parameters) => url(`/webhdfs/v1${encodePath(path)}`, parameters);

const SILENCE = "The namenode does not answer.";
const refusal = (body, status) => new Error(body?.RemoteException?.message ?? `The server answered ${status}.`);

async function send(address, options) {
  const response = await fetch(address, options).catch(() => Promise.reject(new Error(SILENCE)));
  if (!response.ok) throw refusal(await response.json().catch(() => null), response.status);
  return response;
}

export const get = async (path, parameters = {}) => (await send(url(`/api/v1${path}`, parameters))).json();

export async function post(path, body, headers) {
  const options = { method: "POST", headers: { "Content-Type": "application/json", ...headers } };
  return (await send(url(`/api/v1${path}`, {}), { ...options, body: JSON.stringify(body) })).json();
}

export const files = async (method, path, parameters) => (await send(fileUrl(path, parameters), { method })).json();

export const read = async (path, length) => (await send(fileUrl(path, { op: "OPEN", length }))).arrayBuffer();

// Not `fetch`, which cannot tell how far an upload has come.
export function upload(path, file, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", fileUrl(path, { op: "CREATE", data: true }));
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
      failed = true;
      if (!signal.aborted) report(error);
    }
    // A slow step earns a longer rest. A hidden page gets no animation frames, and so rests until it is seen.
    const rest = Math.max(period, 4 * (performance.now() - started));
    await new Promise((resume) => setTimeout(() => requestAnimationFrame(resume), rest));
  }
}
