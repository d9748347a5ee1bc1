set -e
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tar -czf "$work/backup.tar.gz" --exclude='*.txt' notes settings.ini
tar -tzf "$work/backup.tar.gz" | sort
mkdir restored
tar -xzf "$work/backup.tar.gz" -C restored
diff -r notes restored/notes || echo "differs: $?"
