import shutil
from pathlib import Path

root = Path(".").resolve()
for path in sorted((root / "notes").iterdir()):
    folder = root / "sorted" / path.suffix[1:]
    folder.mkdir(parents=True, exist_ok=True)
    shutil.move(path, folder / path.name.lower().replace(" ", "_"))
shutil.rmtree("notes")
shutil.copytree("logs", "backup/logs")
shutil.copy("settings.ini", "backup")
shutil.copy2("app.json", "backup/app.json")
Path("backup/done").touch()
print(sorted(str(path.relative_to(root)) for path in root.glob("sorted/**/*.*")))
