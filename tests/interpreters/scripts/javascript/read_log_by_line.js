const fs = require("fs");
const readline = require("readline");

async function main() {
  const lines = readline.createInterface({ input: fs.createReadStream("logs/access.txt"), crlfDelay: Infinity });
  const out = fs.createWriteStream("errors.tsv");
  let count = 0;
  for await (const line of lines) {
    const { ip, url, status } = line.match(/^(?<ip>\S+).*"\w+ (?<url>\S+).*" (?<status>\d+)/).groups;
    if (status >= 400) out.write(`${ip}\t${url}\t${status}\n`);
    count++;
  }
  out.end(() => console.log(count, "lines"));
}
main();
