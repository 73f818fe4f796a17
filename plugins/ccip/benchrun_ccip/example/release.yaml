plugin: ccip
version: "0.1"
splits:
  train: data/train.jsonl
expect:
  train: 16
