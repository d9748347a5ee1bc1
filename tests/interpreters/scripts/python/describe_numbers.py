import csv
import math
import statistics
from fractions import Fraction

units = [int(row["units"]) for row in csv.DictReader(open("data/sales.csv"))]
print(statistics.mean(units), statistics.median(units), round(statistics.stdev(units), 6))
print(statistics.quantiles(units, n=4), Fraction(max(units), sum(units)), math.comb(60, 30))
