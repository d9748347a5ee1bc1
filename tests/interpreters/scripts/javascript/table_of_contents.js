const fs = require("fs");

for (const file of fs.readdirSync("notes").filter((name) => name.endsWith(".md"))) {
  const text = fs.readFileSync(`notes/${file}`, "utf-8");
  const entries = [...text.matchAll(/^(#+) (.+)$/gm)].map(
    ([, level, title]) => `${"  ".repeat(level.length - 1)}- [${title}](${file}#${title.toLowerCase().replace(/\s+/g, "-")})`,
  );
  fs.appendFileSync("contents.md", entries.join("\n") + "\n");
  console.group(file);
  console.log(entries.join("\n"));
  console.groupEnd();
}
