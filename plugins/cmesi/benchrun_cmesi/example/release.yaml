plugin: cmesi
version: "0.2"
splits:
  train: data/train.jsonl
  test: data/test.jsonl
expect:
  train: 6
  test: 10
