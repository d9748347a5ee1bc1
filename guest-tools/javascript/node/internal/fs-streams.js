"use strict";

const fs = require("fs");
const { Readable, Writable } = require("stream");

/** Opens the stream's file, unless it was given as `fd`, and closes it with the stream. */
function attach(stream, path, flags, fd) {
  try {
    stream.fd = fd ?? fs.openSync(path, flags);
    stream.on("close", () => fs.closeSync(stream.fd));
  } catch (error) {
    stream.destroy(error);
  }
  return Object.assign(stream, { path });
}

/** @param {any} path @param {any} options */
function reader(path, { encoding, fd, start = 0, end = Infinity, highWaterMark = 65536 }) {
  let position = start;
  const stream = new Readable({
    encoding,
    read() {
      const buffer = Buffer.allocUnsafe(Math.min(highWaterMark, end + 1 - position));
      const length = fs.readSync(this.fd, buffer, 0, buffer.length, position);
      position += length;
      this.push(length > 0 ? buffer.subarray(0, length) : null);
    },
  });
  return Object.assign(attach(stream, path, "r", fd), { close: () => stream.destroy() });
}

/** @param {any} path @param {any} options */
function writer(path, { encoding, fd, flags = "w" }) {
  const stream = new Writable({
    decodeStrings: false,
    write(chunk, _encoding, done) {
      fs.writeFileSync(this.fd, chunk, { encoding });
      done();
    },
  });
  return Object.assign(attach(stream, path, flags, fd), { close: (done) => stream.end(done) });
}

module.exports = { reader, writer };
