"""Measures the throughput of `benchrun run` at 100 ms latency and a concurrency of 32.

python perf/throughput.py [REQUESTS]
"""

import asyncio
import json
import re
import sys
import tempfile
import time
from pathlib import Path

LATENCY_SECONDS = 0.1
CONCURRENCY = 32
DECLARATION = {
    "name": "throughput",
    "version": "1",
    "visible": ["text"],
    "labels": ["a", "b"],
    "metrics": {"accuracy": {"type": "exact_match", "gold": "level", "prediction": "answer"}},
}
BODY = json.dumps({"model": "m", "choices": [{"message": {"content": '{"answer": "a"}'}}]}).encode()
HEADERS = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(
    BODY
)


async def main(request_count: int, directory: Path) -> None:
    request_times: list[float] = []

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while length_match := re.search(
                rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n")
            ):
                await reader.readexactly(int(length_match[1]))
                request_times.append(time.perf_counter())
                await asyncio.sleep(LATENCY_SECONDS)
                writer.write(HEADERS + BODY)
        except asyncio.IncompleteReadError, ConnectionError:
            writer.close()

    (directory / "benchmark.yaml").write_text(json.dumps(DECLARATION))
    cases = ({"id": n, "text": f"case {n}", "level": "ab"[n % 2]} for n in range(request_count))
    (directory / "gold.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=1000)
    command = "-m benchrun run --plugin . --gold gold.jsonl --model openai:m --output run --quiet"
    command += f" --concurrency {CONCURRENCY} --base-url http://127.0.0.1:"
    command += str(server.sockets[0].getsockname()[1])
    start_time = time.perf_counter()
    process = await asyncio.create_subprocess_exec(sys.executable, *command.split(), cwd=directory)
    if await process.wait() or len(request_times) != request_count:
        sys.exit("the run failed, or made a request twice")
    ideal_seconds = request_count * LATENCY_SECONDS / CONCURRENCY
    print(f"{request_count:,} requests; the ideal is {ideal_seconds:.1f} s")
    for name, seconds in (
        ("first request to last reply", request_times[-1] + LATENCY_SECONDS - request_times[0]),
        ("the whole command", time.perf_counter() - start_time),
    ):
        print(f"{name}: {seconds:.1f} s, {ideal_seconds / seconds:.0%} of the ideal throughput")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 9600, Path(temp_directory)))
