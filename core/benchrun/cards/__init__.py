"""The `card` command, which describes a release to its users.

`content` collects the facts, and `renderers/layouts/card.py` lays them out. `files` finds where
other tools can read each split's records, and `croissant_fields` lists their fields. `readme` and
`croissant` build the two outputs, and each protects the file that it would replace.
"""
