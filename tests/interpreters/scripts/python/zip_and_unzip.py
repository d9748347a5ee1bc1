import tempfile
import zipfile
from pathlib import Path

with tempfile.TemporaryDirectory() as folder:
    archive = Path(folder) / "notes.zip"
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as out:
        for path in sorted(Path("notes").glob("*.md")):
            out.write(path)
    with zipfile.ZipFile(archive) as saved:
        for entry in saved.infolist():
            print(entry.filename, entry.file_size, hex(entry.CRC), oct(entry.external_attr >> 16 & 0o700))
        saved.extractall("restored")
