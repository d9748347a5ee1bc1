cp -r notes /tmp/before.$$ && mv /tmp/before.$$ before
sed -i 's/Friday/Monday/; $a - [ ] Send it' notes/plan.md
printf 'The  report has one table a REGION.' > notes/copy.txt
rm notes/guide.md
diff -rq before notes
diff -r before notes -x '*.txt'
diff -ruN before notes | grep -v '^\(---\|+++\) '
diff -U0 before/plan.md notes | tail -n +3
diff -bi before/copy.txt notes/copy.txt && echo "alike but for case and spaces"
printf 'a\n\nb\n' | diff -B - <(printf 'a\nb\n') && echo "alike but for blank lines"
diff missing.txt app.json
echo "status $?"
rm -r before
