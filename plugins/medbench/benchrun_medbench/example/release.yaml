plugin: medbench
version: "1.0"
splits:
  test: data/jev
expect:
  test: 24
