mapfile -t products < <(tail -n +2 data/sales.csv | cut -d, -f3 | sort -u)
{
  printf '| %-8s | %5s | %6s |\n' product units share
  for product in "${products[@]}"; do
    units=0
    for n in $(grep ",$product," data/sales.csv | cut -d, -f4); do ((units += n)); done
    case $units in
      ?) note=' (few)' ;;
      *) note= ;;
    esac
    printf '| %-8s | %5d | %5.1f%% |%s\n' "$product" "$units" "$(awk "BEGIN { print $units / 0.99 }")" "$note"
  done
} > report.md
echo "${#products[@]} products"
