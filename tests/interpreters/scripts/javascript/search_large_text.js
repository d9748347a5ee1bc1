const { createHash } = require("crypto");
const fs = require("fs");

const digest = (value) => createHash("md5").update(JSON.stringify(value)).digest("hex");
const text = fs.readFileSync("logs/access.txt", "utf8").repeat(500);
console.log(text.split("\n").length, digest(text.split(/\r?\n/)), digest(text.replaceAll("GET", "PUT")));
console.log(digest(text.replace(/" (4\d\d)/g, '" <$1>')), [...text.matchAll(/POST/g)].at(-1).index);
let count = 0;
for (let at = text.indexOf("/api"); at >= 0; at = text.indexOf("/api", at + 1)) count++;
console.log(count, text.indexOf("", 1e9), text.indexOf("192", -5));

const notes = fs.readFileSync("notes/plan.md", "utf8").repeat(2) + "😀#";
for (const separator of [/(?=^#)/m, /(#+)|(x)/, /\s*/u, /$/, "#", "absent"]) {
  console.log(String(separator), digest(notes.split(separator)));
}
