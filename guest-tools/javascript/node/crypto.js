// Hashes and random values. There are no ciphers.
"use strict";

const randomBytes = (length) => Buffer.from(host.random(length));
const hashOf = (algorithm, ...parts) => Buffer.from(host.hash(algorithm, Buffer.concat(parts)));
const canonical = (algorithm) => algorithm.toLowerCase().replace("-", "");

/** @param {(data: Uint8Array) => any} finish */
function hasher(finish) {
  const parts = [];
  return {
    update(data, encoding) {
      parts.push(typeof data === "string" ? Buffer.from(data, encoding) : Buffer.from(data));
      return this;
    },
    digest(encoding) {
      const digest = finish(Buffer.concat(parts));
      return encoding ? digest.toString(encoding) : digest;
    },
  };
}

/** @param {string} algorithm */
function createHash(algorithm) {
  return hasher((data) => hashOf(canonical(algorithm), data));
}

/** RFC 2104. @param {string} algorithm @param {string | Uint8Array} secret */
function createHmac(algorithm, secret) {
  const name = canonical(algorithm);
  const block = ["sha384", "sha512"].includes(name) ? 128 : 64;
  const key = Buffer.from(secret);
  const padded = Buffer.concat([key.length > block ? hashOf(name, key) : key], block);
  const masked = (mask) => padded.map((byte) => byte ^ mask);
  return hasher((data) => hashOf(name, masked(0x5c), hashOf(name, masked(0x36), data)));
}

function randomUUID() {
  const bytes = randomBytes(16);
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  return bytes.toString("hex").replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** @param {...number} bounds the least, if not 0, and one more than the greatest */
function randomInt(...bounds) {
  const [least, limit] = bounds.length > 1 ? bounds : [0, bounds[0]];
  return least + Number(BigInt(`0x${randomBytes(16).toString("hex")}`) % BigInt(limit - least));
}

/** @param {ArrayBufferView} array */
function getRandomValues(array) {
  new Uint8Array(array.buffer, array.byteOffset, array.byteLength).set(
    randomBytes(array.byteLength),
  );
  return array;
}

module.exports = {
  createHash,
  createHmac,
  hash: (algorithm, data, encoding = "hex") => createHash(algorithm).update(data).digest(encoding),
  randomBytes,
  randomInt,
  randomUUID,
  getRandomValues,
};
Object.assign(module.exports, { crypto: module.exports });
