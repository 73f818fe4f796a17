"""Runs a program, and proves on standard output that it ran to its end.

A random token is written before the program starts, and again after its last statement.
"""

import os
import sys


def run_program(source: str) -> None:
    """Run `source`. Its output and its traceback go to standard error."""
    import random

    proof = sys.stdout
    if sys.platform != "wasi":
        proof = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
    sys.stdout = stderr = sys.stderr
    write = proof.write
    flush = proof.flush

    def announce_token() -> str:
        token = os.urandom(16).hex() + "\n"
        write(token)
        flush()
        return token

    # The name is not `__main__`, so a solution's demonstration code does not run.
    module = sys.modules["program"] = type(sys)("program")
    random.seed(0)
    try:
        code = compile(source, "<program>", "exec")
        # The token stays on the evaluation stack: no variable of any frame holds it.
        write((announce_token(), eval(code, vars(module)))[0])
    except BaseException as error:
        lines = source.split("\n")
        traceback = error.__traceback__
        locations = []
        while traceback:
            if traceback.tb_frame.f_code.co_filename == "<program>":
                line_number = traceback.tb_lineno or 1
                line = "".join(lines[line_number - 1 : line_number]).strip()
                locations.append(f"line {line_number}: {line[:300]}\n")
            traceback = traceback.tb_next
        write(f"error {type(error).__name__}\n")
        stderr.write(f"{''.join(locations[-8:])}{type(error).__name__}: {str(error)[:1000]}\n")
    flush()
    stderr.flush()
