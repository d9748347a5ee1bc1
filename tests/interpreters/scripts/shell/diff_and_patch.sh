sed 's/8080/9090/; /^#/d' settings.ini > next.ini
diff settings.ini next.ini
diff -u --label a/settings.ini --label b/settings.ini settings.ini next.ini > change.patch
patch -p1 < change.patch
cmp settings.ini next.ini && rm next.ini
