"use strict";

/** @param {string} text */
function encodeField(text) {
  const escape = (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`;
  return encodeURIComponent(text)
    .replace(/[!'()~]/g, escape)
    .replaceAll("%20", "+");
}

/** @param {string} text */
function decodeField(text) {
  const decode = (run) => Buffer.from(run.replaceAll("%", ""), "hex").toString();
  return text.replaceAll("+", " ").replace(/(%[\da-f]{2})+/gi, decode);
}

/** @param {any} source @returns {string[][]} */
function pairsOf(source) {
  if (typeof source === "object") {
    return [...(source[Symbol.iterator] ? source : Object.entries(source))].map((pair) =>
      pair.map(String),
    );
  }
  const fields = source.replace(/^\?/, "").split("&").filter(Boolean);
  return fields.map((field) =>
    field
      .match(/^([^=]*)=?(.*)$/s)
      .slice(1)
      .map(decodeField),
  );
}

class URLSearchParams {
  #load;
  #store;

  /** @param {any} [source] @param {any} [url] whose query this is a live view of */
  constructor(source = "", url) {
    let pairs = pairsOf(source);
    this.#load = () => (url ? pairsOf(url.search) : pairs);
    this.#store = (changed) =>
      url ? (url.search = `${new URLSearchParams(changed)}`) : (pairs = changed);
  }

  get size() {
    return this.#load().length;
  }

  get = (name) => this.getAll(name)[0] ?? null;
  getAll = (name) => this.#load().flatMap(([key, value]) => (key === name ? [value] : []));
  has = (name) => this.get(name) !== null;
  append = (name, value) => void this.#store([...this.#load(), [String(name), String(value)]]);
  delete = (name) => void this.#store(this.#load().filter(([key]) => key !== name));
  sort = () => void this.#store(this.#load().sort(([a], [b]) => Number(a > b) - Number(a < b)));
  entries = () => this.#load().values();
  keys = () =>
    this.#load()
      .map(([key]) => key)
      .values();
  values = () =>
    this.#load()
      .map(([, value]) => value)
      .values();
  forEach = (visit) => this.#load().forEach(([key, value]) => visit(value, key, this));
  toString = () =>
    this.#load()
      .map((pair) => pair.map(encodeField).join("="))
      .join("&");

  set(name, value) {
    const first = this.#load().findIndex(([key]) => key === name);
    const others = this.#load().filter(([key]) => key !== name);
    this.#store(others.toSpliced(first < 0 ? others.length : first, 0, [name, String(value)]));
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  [Symbol.for("nodejs.util.inspect.custom")](_depth, _options, inspect) {
    const fields = this.#load().map((pair) => pair.map((text) => inspect(text)).join(" => "));
    return `URLSearchParams {${fields.length > 0 ? ` ${fields.join(", ")} ` : ""}}`;
  }
}

class URL {
  /** @type {Record<string, string>} */
  #parts;

  /** @param {unknown} text @param {unknown} [base] */
  constructor(text, base) {
    const parts = host.parseUrl(String(text), base && String(base));
    if (!parts)
      throw Object.assign(new TypeError("Invalid URL"), { code: "ERR_INVALID_URL", input: text });
    this.#parts = Object.fromEntries(parts);
  }

  static canParse = (text, base) => Boolean(host.parseUrl(String(text), base && String(base)));

  static {
    for (const [name] of host.parseUrl("file:///")) {
      Object.defineProperty(this.prototype, name, {
        get() {
          return this.#parts[name];
        },
        set(value) {
          this.#parts = new URL(host.changeUrl(this.#parts.href, name, String(value))).#parts;
        },
      });
    }
  }

  get searchParams() {
    return new URLSearchParams("", this);
  }

  toString() {
    return this.#parts.href;
  }

  toJSON() {
    return this.#parts.href;
  }

  [Symbol.for("nodejs.util.inspect.custom")](_depth, _options, inspect) {
    return `URL ${inspect(this.#parts)}`;
  }
}

module.exports = {
  URL,
  URLSearchParams,
  /** @param {unknown} url */
  fileURLToPath(url) {
    const { protocol, pathname } = Object.fromEntries(host.parseUrl(String(url)) ?? []);
    if (protocol !== "file:") throw new TypeError("The URL must be of scheme file");
    return decodeURIComponent(pathname);
  },
  pathToFileURL: (path) =>
    new URL(
      `file://${require("path")
        .resolve(path)
        .replace(/[%#?\\]/g, encodeURIComponent)}`,
    ),
};
