join -t, -1 2 -2 1 -o 2.2,1.3,1.4 <(tail -n +2 data/sales.csv | sort -t, -k2,2) <(tail -n +2 data/regions.csv)
comm -13 <(grep widget data/sales.csv | cut -d, -f2 | sort -u) <(cut -d, -f1 data/regions.csv | sed 1d)
