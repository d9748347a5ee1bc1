import asyncio
import pickle
import random
import struct
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


async def count(path, delay):
    await asyncio.sleep(delay)
    return path, len(Path(path).read_bytes().splitlines())


async def main():
    return await asyncio.gather(count("data/sales.csv", 0.02), count("logs/access.txt", 0.01))


print(pickle.loads(pickle.dumps(asyncio.run(main()))))
random.seed(7)
print(random.sample(range(100), 4), uuid.uuid5(uuid.NAMESPACE_URL, "report"))
Path("header.bin").write_bytes(struct.pack(">IHd", 0xCAFEF00D, 2, 1.5))
with ThreadPoolExecutor(2) as pool:
    print(list(pool.map(len, ["one", "three"])), asyncio.run(asyncio.to_thread(abs, -1)))
