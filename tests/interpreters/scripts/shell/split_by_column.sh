mkdir -p out/regions
header=$(head -n 1 data/sales.csv)
tail -n +2 data/sales.csv | while IFS=, read -r date region rest; do
  file="out/regions/$region.csv"
  [ -f "$file" ] || echo "$header" > "$file"
  echo "$date,$region,$rest" >> "$file"
done
ls -1 out/regions | paste -sd' '
