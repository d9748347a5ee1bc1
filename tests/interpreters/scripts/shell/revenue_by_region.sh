awk -F, 'NR > 1 { total[$2] += $4 * $5; n[$2]++ }
  END { for (r in total) printf "%-8s %3d %10.2f\n", r, n[r], total[r] }' data/sales.csv |
  sort -k3,3nr | tee revenue.txt
