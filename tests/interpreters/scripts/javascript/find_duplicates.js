const crypto = require("crypto");
const fs = require("fs");

const seen = new Map();
for (const name of fs.readdirSync("notes")) {
  const digest = crypto.createHash("sha256").update(fs.readFileSync(`notes/${name}`)).digest("hex");
  if (seen.has(digest)) {
    console.log(`${name} repeats ${seen.get(digest)}`, digest);
    fs.unlinkSync(`notes/${name}`);
  }
  seen.set(digest, name);
}
console.log(crypto.createHmac("sha1", "key").update("text").digest("base64"), crypto.randomUUID().length);
