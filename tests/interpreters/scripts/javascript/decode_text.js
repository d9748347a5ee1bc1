const fs = require("fs");

const text = new TextDecoder().decode(fs.readFileSync("data/excel.csv"));
const fields = (line) => [...line.matchAll(/"((?:[^"]|"")*)"|([^,]+)/g)].map((m) => m[2] ?? m[1].replaceAll('""', '"'));
console.log(text.split(/\r?\n/).filter(Boolean).map(fields));
const legacy = fs.readFileSync("data/cp1252.txt");
console.log(legacy, new TextDecoder("latin1").decode(legacy.subarray(0, 4)), new TextEncoder().encode("é"));
console.log(new TextDecoder("shift_jis").decode(Buffer.from("93fa967b", "hex")));
fs.writeFileSync("plain.txt", text.normalize("NFD").replace(/\p{M}|\r/gu, ""));
