"""The parts of `math_match`. Only `algebra` and `worker` import SymPy."""
