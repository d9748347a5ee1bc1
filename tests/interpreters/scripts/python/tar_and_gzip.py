import gzip
import io
import tarfile

buffer = io.BytesIO()
with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
    archive.add("logs")
buffer.seek(0)
with tarfile.open(fileobj=buffer) as archive:
    print([(entry.name, entry.size, oct(entry.mode & 0o700)) for entry in archive])
    archive.extractall("restored", filter="data")
print(gzip.decompress(gzip.compress("déjà vu".encode())).decode())
