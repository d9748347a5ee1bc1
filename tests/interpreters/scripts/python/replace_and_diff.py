import difflib
import fileinput
import glob
import sys

before = open("notes/guide.md").readlines()
for line in fileinput.input(sorted(glob.glob("notes/*.md")), inplace=True):
    print(line.replace("colour", "color"), end="")
sys.stdout.writelines(difflib.unified_diff(before, open("notes/guide.md").readlines(), "old", "new", n=1))
print(difflib.get_close_matches("widgit", ["widget", "gadget", "gizmo"]))
