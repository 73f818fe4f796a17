plugin: benchmark.yaml
version: 0.10
splits: {train: train.jsonl, test: test.jsonl}
expect: {train: 2, test: 2}
private: [test]
waivers:
  - {check: leakage.normalised, split: test, case: 3, reason: Kept to show a waiver.}
