"""Many large scans or uploads at once wait for room, and don't grow the server."""

import asyncio
import gzip
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from starlette.requests import Request
from starlette.responses import Response

from monai_nodule import Scan
from monai_nodule.label.cache import ScanCache
from monai_nodule.label.server import Guard
from monai_nodule.scans.nifti import nifti_bytes

SMALL_BYTES = 4 * 10**3


def test_small_files_that_unpack_large_take_turns(server):
    voxels = np.full((512, 512, 100), -1000, np.int16, order="F")  # 105 MB once open, with a limit of 64

    def packed(number):
        voxels[:, :200] = number
        return {"file": ("ct.nii.gz", gzip.compress(nifti_bytes(voxels, np.diag([0.7, 0.7, 1, 1])), 1))}

    uploads, params = list(map(packed, range(17))), {"points": [{"lps": [100, 250, 50]}], "frame_hints": False}
    assert server.infer(params, files=uploads.pop()).ok
    memory = psutil.Process(server.process.pid).memory_info
    before = peak = memory().rss
    with ThreadPoolExecutor(16) as pool:
        replies = [pool.submit(server.infer, params, files=upload) for upload in uploads]
        while not all(reply.done() for reply in replies):
            peak = max(peak, memory().rss)
            time.sleep(0.005)
    assert all(reply.result().ok for reply in replies) and peak - before < 400e6


@pytest.mark.parametrize("sides", [(10,), (20,), (10, 10), (10, 20), (20, 20)])
def test_open_scans_pass_the_limit_by_one_request_at_most_and_none_waits_for_ever(sides):
    cache, alive, peaks = ScanCache(3 * SMALL_BYTES), weakref.WeakSet(), []

    def opened(side):
        alive.add(scan := Scan.from_array(np.zeros((side,) * 3), affine_lps=np.eye(4)))
        peaks.append(sum(4 * other.geometry.shape[0] ** 3 for other in list(alive)))
        return scan

    def request(number):
        with cache.request():
            scans = [cache.get((number % 9, *key), lambda key=key: opened(key[1])) for key in enumerate(sides)]
            time.sleep(0.003)
            return tuple(scans.pop(0).geometry.shape[0] for _ in sides)

    with ThreadPoolExecutor(12) as pool:
        assert set(pool.map(request, range(60), timeout=60)) == {sides}
    assert max(peaks) <= 3 * SMALL_BYTES + sum(4 * side**3 for side in sides)


def test_large_bodies_are_read_a_few_at_a_time_and_stalled_ones_lose_their_place():
    chunks, statuses = dict.fromkeys(range(10), 0), {}

    async def app(scope, receive, send):
        await Request(scope, receive).body()
        await Response()(scope, receive, send)

    async def upload(guard, number):
        async def receive():
            await asyncio.sleep(60 if number < 4 and chunks[number] == 3 else 0)
            chunks[number] += 1
            return {"type": "http.request", "body": bytes(2**20), "more_body": chunks[number] < 5 and number < 9}

        async def send(message):
            statuses.setdefault(number, message.get("status"))

        await guard({"type": "http", "headers": [(b"host", b"localhost")]}, receive, send)

    async def run():
        guard = Guard(app, frozenset({"localhost"}), None, 2**30, stall_seconds=1)
        uploads = asyncio.gather(*(upload(guard, number) for number in chunks))
        await asyncio.sleep(0.3)
        assert list(chunks.values()) == [3] * 4 + [2] * 5 + [1] and statuses == {9: 200}
        await uploads

    asyncio.run(run())
    assert [statuses[number] for number in chunks] == [408] * 4 + [200] * 6
