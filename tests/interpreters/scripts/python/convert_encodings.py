import csv
import unicodedata
from pathlib import Path

with open("data/excel.csv", encoding="utf-8-sig", newline="") as file:
    print(list(csv.DictReader(file)))
text = Path("data/cp1252.txt").read_text(encoding="cp1252")
Path("data/utf8.txt").write_text(text, encoding="utf-8")
for codec in ["shift_jis", "gb18030", "euc_kr", "big5", "utf-16", "utf-32-be"]:
    print(codec, "日本".encode(codec).hex())
print("да".encode("koi8_r"), "bücher".encode("idna"), unicodedata.normalize("NFKD", text).encode("ascii", "ignore"))
