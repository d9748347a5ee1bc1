const fs = require("node:fs");
const path = require("node:path");

function* walk(folder) {
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    const full = path.join(folder, entry.name);
    if (entry.isDirectory()) yield* walk(full);
    else yield full;
  }
}
const files = [...walk(process.cwd())].map((file) => path.relative(process.cwd(), file)).sort();
const sizes = {};
for (const file of files) sizes[path.extname(file)] = (sizes[path.extname(file)] || 0) + fs.statSync(file).size;
console.log(files, sizes, path.parse("/a/b/report.tar.gz"));
