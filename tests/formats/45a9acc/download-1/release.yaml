plugin: "../release/benchmark.yaml"
version: "1.0"
splits: {"test": "test.jsonl"}
