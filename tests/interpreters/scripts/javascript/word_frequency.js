const fs = require("fs");

const words = fs.readFileSync("notes/plan.md", "utf8").toLowerCase().match(/\p{L}+/gu);
const counts = words.reduce((all, word) => all.set(word, (all.get(word) || 0) + 1), new Map());
const top = [...counts].toSorted(([a, m], [b, n]) => n - m || a.localeCompare(b)).slice(0, 4);
console.table(top.map(([word, count]) => ({ word, count })));
console.log(words.map((word) => word.length));
console.log([...counts.keys()]);
console.log(Array.from({ length: 120 }, (_, index) => index * index));
