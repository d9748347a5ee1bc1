const { EventEmitter } = require("events");
const util = require("util");

class Stock extends EventEmitter {
  #levels = new Map();
  static LOW = 5;
  add(sku, count) {
    this.#levels.set(sku, count);
    if (count < Stock.LOW) this.emit("low", new Shortage(sku, count));
  }
}
class Shortage {
  constructor(sku, count) {
    Object.assign(this, { sku, count, history: { week: { day: { hour: [count] } } } });
  }
}
const stock = new Stock().on("low", (shortage) => console.log(shortage));
stock.once("low", (shortage) => console.log(util.inspect(shortage, { depth: null })));
const xml = require("fs").readFileSync("data/catalog.xml", "utf8");
for (const [, sku, count] of xml.matchAll(/sku="(.+?)" stock="(\d+)"/g)) stock.add(sku, Number(count));
const loop = { "a-b": null, run() {}, missing: undefined, kind: Shortage };
loop.self = loop;
console.log(loop);
