const fs = require("fs");

for (const [, target] of fs.readFileSync("logs/access.txt", "utf8").matchAll(/"GET (\S+)/g)) {
  const url = new URL(target, "https://shop.example");
  if (url.searchParams.has("page")) url.searchParams.set("page", Number(url.searchParams.get("page")) - 1);
  url.searchParams.append("from", "old site & co");
  url.pathname = `/v2${url.pathname}`;
  console.log(url.href, Object.fromEntries(url.searchParams));
}
console.log(new URLSearchParams({ q: "café", n: 2 }).toString());
