name=reporter
mkdir -p "$name"/{src,tests,docs}
cat > "$name/README.md" <<END
# ${name^}

Made from $(ls data | wc -l) data files.
END
cat > "$name/src/run.sh" <<'END'
echo "running with $# arguments: $*"
END
touch "$name"/tests/test_{1..2}.txt
cp -r notes/*.md "$name/docs/"
bash "$name/src/run.sh" one two
