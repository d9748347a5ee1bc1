"use strict";

for (const name of ["gzip", "gunzip", "deflate", "inflate", "deflateRaw", "inflateRaw"]) {
  const run = (data, { level = 6 } = {}) =>
    Buffer.from(host.zlib(name, data, level < 0 ? 6 : level));
  module.exports[`${name}Sync`] = run;
  module.exports[name] = require("util").callbackify(async (data, options) => run(data, options));
  module.exports[`create${name[0].toUpperCase()}${name.slice(1)}`] = (options) => {
    const parts = [];
    return new (require("stream").Transform)({
      transform(chunk, _encoding, done) {
        parts.push(chunk);
        done();
      },
      flush: (done) => done(null, run(Buffer.concat(parts), options)),
    });
  };
}
module.exports.constants = { Z_BEST_SPEED: 1, Z_BEST_COMPRESSION: 9, Z_DEFAULT_COMPRESSION: -1 };
