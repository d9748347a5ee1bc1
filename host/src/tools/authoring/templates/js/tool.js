// The functions that wit/world.wit exports. A thrown string is the `result`'s error.

import { request } from "./wasi-http.js";

/**
 * @param {string} name
 * @returns {string}
 */
export function greet(name) {
  if (name === "") throw "the name is empty";
  return `Hello, ${name}!`;
}

/**
 * @param {string} url
 * @returns {string}
 */
export function download(url) {
  const response = request("GET", url);
  if (response.status !== 200) throw `HTTP ${response.status}`;
  return response.body;
}
