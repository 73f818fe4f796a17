"""The `audit` command, which tests a benchmark itself rather than a model.

`command` runs the checks: `sanity` (properties of any correct scorer), `trials` (mutation tests of
the scorer and the validator), `shortcuts` and `resolution` (statistical power). They score cases
through `harness`. `mutator` generates the mutants, for the fields that `fields` classifies.

`against` compares the benchmark with an external scorer: `probes` generates the predictions,
`external_scorer` runs the command, `pairing` compares one of its numbers with one metric, and
`counterparts` selects the best pairings.
"""
