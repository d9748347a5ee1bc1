"use strict";

/** @param {Uint8Array} bytes @param {(byte: number) => string} show */
const spell = (bytes, show) => Array.from(bytes, show).join("");
/** @param {string} text */
const codeUnits = (text) => text.split("").map((unit) => unit.charCodeAt(0));

/** @param {string} text */
function fromBase64(text) {
  const digits = text
    .replaceAll("-", "+")
    .replaceAll("_", "/")
    .replace(/[^\w+/]/g, "");
  return host.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
}

/** @type {Record<string, {encode: (text: string) => any, decode: (bytes: Uint8Array) => string}>} */
const CODECS = {
  utf8: { encode: host.encode, decode: (bytes) => host.decode(bytes, "utf-8")[0] },
  utf16le: {
    encode: (text) => new Uint16Array(codeUnits(text)).buffer,
    decode: (bytes) => host.decode(bytes, "utf-16le")[0],
  },
  latin1: {
    encode: codeUnits,
    decode: (bytes) => spell(bytes, (byte) => String.fromCharCode(byte)),
  },
  ascii: {
    encode: codeUnits,
    decode: (bytes) => spell(bytes, (byte) => String.fromCharCode(byte & 127)),
  },
  hex: {
    encode: (text) => (text.match(/[\da-f]{2}/giy) ?? []).map((pair) => parseInt(pair, 16)),
    decode: (bytes) => spell(bytes, (byte) => byte.toString(16).padStart(2, "0")),
  },
  base64: { encode: fromBase64, decode: host.toBase64 },
  base64url: {
    encode: fromBase64,
    decode: (bytes) =>
      host.toBase64(bytes).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", ""),
  },
};
Object.assign(CODECS, { binary: CODECS.latin1, ucs2: CODECS.utf16le });

/** @param {string} [encoding] */
function codec(encoding) {
  const found = CODECS[(encoding ?? "utf8").toLowerCase().replace("-", "")];
  if (!found) throw new TypeError(`Unknown encoding: ${encoding}`);
  return found;
}

const Bytes = /** @type {any} */ (Uint8Array);

class Buffer extends Bytes {
  /** @param {any} source @param {any} [encodingOrOffset] @param {number} [length] */
  static from(source, encodingOrOffset, length) {
    if (typeof source === "string") return new Buffer(codec(encodingOrOffset).encode(source));
    if (typeof source !== "object" || source === null) {
      throw new TypeError(`A Buffer is made from a string, an array or a buffer, not ${source}`);
    }
    return new Buffer(source.type === "Buffer" ? source.data : source, encodingOrOffset, length);
  }

  static alloc = (size, fill = 0, encoding) => new Buffer(size).fill(fill, 0, size, encoding);
  static allocUnsafe = (size) => new Buffer(size);
  static isBuffer = (value) => value instanceof Buffer;
  static compare = (left, right) => left.compare(right);
  static byteLength = (value, encoding) => Buffer.from(value, encoding).length;

  /** @param {Uint8Array[]} parts @param {number} [length] */
  static concat(parts, length = parts.reduce((sum, part) => sum + part.length, 0)) {
    const whole = new Buffer(length);
    let offset = 0;
    for (const part of parts) offset += Buffer.prototype.copy.call(part, whole, offset);
    return whole;
  }

  /** @param {...any} args as for Uint8Array */
  constructor(...args) {
    super(...args);
  }

  /** @param {string} [encoding] @param {number} [start] @param {number} [end] */
  toString(encoding, start, end) {
    return codec(encoding).decode(this.subarray(start, end));
  }

  toJSON() {
    return { type: "Buffer", data: Array.from(this.values()) };
  }

  /** Shares memory, unlike a Uint8Array's. */
  slice(start, end) {
    return this.subarray(start, end);
  }

  fill(value, start = 0, end = this.length, encoding) {
    if (typeof value === "number") return super.fill(value, start, end);
    const pattern = Buffer.from(value, encoding);
    for (let at = start; at < end; at++) this[at] = pattern[(at - start) % pattern.length];
    return this;
  }

  copy(target, offset = 0, start = 0, end = this.length) {
    const part = this.subarray(start, Math.min(end, start + target.length - offset));
    target.set(part, offset);
    return part.length;
  }

  /** @param {string} text @param {...any} rest offset, length and encoding, each optional */
  write(text, ...rest) {
    const encoding = typeof rest.at(-1) === "string" ? rest.pop() : undefined;
    return Buffer.from(text, encoding).copy(this, rest[0], 0, rest[1]);
  }

  compare(other) {
    const at = this.findIndex((byte, index) => byte !== other[index]);
    return Math.sign(at < 0 ? this.length - other.length : this[at] - (other[at] ?? -1));
  }

  equals(other) {
    return this.length === other.length && host.toBase64(this) === host.toBase64(other);
  }

  indexOf(value, start = 0) {
    if (typeof value === "number") return super.indexOf(value, start);
    const wanted = Buffer.from(value);
    for (let at = super.indexOf(wanted[0], start); at >= 0; at = super.indexOf(wanted[0], at + 1)) {
      if (wanted.equals(this.subarray(at, at + wanted.length))) return at;
    }
    return wanted.length === 0 ? start : -1;
  }

  includes(value, start) {
    return this.indexOf(value, start) >= 0;
  }

  [Symbol.for("nodejs.util.inspect.custom")]() {
    const left = this.length - 50;
    const more = left > 0 ? ` ... ${left} more byte${left > 1 ? "s" : ""}` : "";
    return `<Buffer ${this.toString("hex", 0, 50).replace(/..(?!$)/g, "$& ")}${more}>`;
  }
}

// readUInt32BE, writeDoubleLE and their kind.
for (const type of "Int8 UInt8 Int16 UInt16 Int32 UInt32 BigInt64 BigUInt64 Float Double".split(
  " ",
)) {
  const viewed = { Float: "Float32", Double: "Float64" }[type] ?? type.replace("UI", "Ui");
  const size = globalThis[`${viewed}Array`].BYTES_PER_ELEMENT;
  const view = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  for (const order of size === 1 ? [""] : ["LE", "BE"]) {
    for (const name of [type + order, type.replace("UI", "Ui") + order]) {
      Buffer.prototype[`read${name}`] = function (offset = 0) {
        return view(this)[`get${viewed}`](offset, order === "LE");
      };
      Buffer.prototype[`write${name}`] = function (value, offset = 0) {
        view(this)[`set${viewed}`](offset, value, order === "LE");
        return offset + size;
      };
    }
  }
}

module.exports = {
  Buffer,
  atob: (text) => Buffer.from(String(text), "base64").toString("latin1"),
  btoa(text) {
    if (/[\u0100-\uffff]/.test(text)) throw new Error("Invalid character");
    return Buffer.from(String(text), "latin1").toString("base64");
  },
};
