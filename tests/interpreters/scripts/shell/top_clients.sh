cut -d' ' -f1 logs/access.txt | sort | uniq -c | sort -rn | head -3
awk '$9 >= 400 { print $9, $7 }' logs/access.txt | sort -n
echo "bytes: $(awk '{ sum += $NF } END { print sum }' logs/access.txt)"
