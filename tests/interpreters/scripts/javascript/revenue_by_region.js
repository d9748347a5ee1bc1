const fs = require("fs");

const [header, ...lines] = fs.readFileSync("data/sales.csv", "utf8").trim().split("\n");
const rows = lines.map((line) => Object.fromEntries(line.split(",").map((v, i) => [header.split(",")[i], v])));
const totals = {};
for (const { region, units, price } of rows) totals[region] = (totals[region] ?? 0) + units * price;
console.log(rows.slice(0, 2), totals);
for (const [region, total] of Object.entries(totals)) {
  console.log(region.padEnd(6), total.toLocaleString("en-US", { style: "currency", currency: "USD" }));
}
fs.writeFileSync("revenue.json", JSON.stringify(totals, null, 2) + "\n");
