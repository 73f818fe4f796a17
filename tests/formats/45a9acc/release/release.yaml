plugin: benchmark.yaml
version: "2"
splits: {train: train.jsonl, test: test.jsonl, holdout: holdout.jsonl}
private: [holdout]
