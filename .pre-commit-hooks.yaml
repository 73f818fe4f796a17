- id: benchrun-check
  name: benchrun check
  description: Gate a benchmark's release. Give its directory in `args`, unless it is the root.
  entry: benchrun check --base HEAD --allow-unfrozen
  language: python
  additional_dependencies: [".[parquet,xlsx]"]
  pass_filenames: false
  always_run: true
