const fs = require("fs");

const header = Buffer.alloc(10);
header.write("RPT1");
header.writeUInt32BE(0xcafef00d, 4);
header.writeInt16LE(-2, 8);
fs.writeFileSync("report.bin", Buffer.concat([header, Buffer.from("héllo")]));
const file = fs.openSync("report.bin", "r");
const part = Buffer.alloc(4);
console.log(fs.readSync(file, part, 0, 4, 4), part.readUInt32BE().toString(16), fs.fstatSync(file).size);
fs.closeSync(file);
console.log(fs.readFileSync("report.bin", "base64"), atob(btoa("plain")), Buffer.byteLength("héllo"), 2n ** 70n);
