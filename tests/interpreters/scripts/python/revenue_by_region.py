import csv
from collections import defaultdict
from decimal import Decimal

totals = defaultdict(Decimal)
with open("data/sales.csv", newline="") as file:
    for row in csv.DictReader(file):
        totals[row["region"]] += int(row["units"]) * Decimal(row["price"])
with open("revenue.csv", "w", newline="") as file:
    csv.writer(file, lineterminator="\n").writerows(sorted(totals.items()))
print(f"{sum(totals.values()):,.2f}")
