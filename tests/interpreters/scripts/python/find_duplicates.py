import hashlib
import os

seen = {}
for folder, folders, names in os.walk("."):
    folders.sort()
    for name in sorted(names):
        path = os.path.join(folder, name)
        with open(path, "rb") as file:
            digest = hashlib.sha256(file.read()).hexdigest()
        if digest in seen:
            print(path, "repeats", seen[digest], digest[:12], os.path.getsize(path))
            os.remove(path)
        seen[digest] = path
print(hashlib.md5(b"a").hexdigest(), hashlib.sha1(b"a").hexdigest(), hashlib.blake2b(b"a").hexdigest()[:8])
