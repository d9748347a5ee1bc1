"use strict";

const fs = require("fs");
const { Readable, Writable } = require("stream");

/** @param {any} path @param {any} options */
function reader(path, { encoding, fd, start = 0, end = Infinity, highWaterMark = 65536 }) {
  let position = start;
  const stream = new Readable({
    encoding,
    read() {
      fd ??= fs.openSync(path);
      const buffer = Buffer.allocUnsafe(Math.min(highWaterMark, end + 1 - position));
      const length = fs.readSync(fd, buffer, 0, buffer.length, position);
      position += length;
      this.push(length > 0 ? buffer.subarray(0, length) : null);
    },
  });
  return stream.on("close", () => fd && fs.closeSync(fd));
}

/** @param {any} path @param {any} options */
function writer(path, { encoding, fd, flags = "w" }) {
  const stream = new Writable({
    decodeStrings: false,
    write(chunk, _encoding, done) {
      fs.writeFileSync(fd, chunk, { encoding });
      done();
    },
  });
  try {
    fd ??= fs.openSync(path, flags);
  } catch (error) {
    stream.destroy(error);
  }
  return Object.assign(stream, { close: (done) => stream.end(done) }).on(
    "close",
    () => fd && fs.closeSync(fd),
  );
}

module.exports = { reader, writer };
