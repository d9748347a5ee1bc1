import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { Transform } from "node:stream";
import { pipeline } from "node:stream/promises";
import zlib from "node:zlib";

const folder = await fs.promises.mkdtemp(path.join(os.tmpdir(), "logs-"));
const archive = path.join(folder, "access.gz");
const mask = new Transform({
  transform: (chunk, _encoding, done) => done(null, chunk.toString().replace(/^[\d.]+/gm, "x.x.x.x")),
});
await pipeline(fs.createReadStream("logs/access.txt"), mask, zlib.createGzip(), fs.createWriteStream(archive));
fs.writeFileSync("logs/masked.txt", zlib.gunzipSync(fs.readFileSync(archive)));
await fs.promises.rm(folder, { recursive: true });
console.log("masked");
