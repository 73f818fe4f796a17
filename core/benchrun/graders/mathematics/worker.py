"""The process that runs SymPy. It reads one JSON request per line, and writes one result."""

import faulthandler
import json
import sys
from typing import Any

from benchrun.graders.mathematics.algebra import ParseError, SympyAlgebra, parse_expression
from benchrun.graders.mathematics.comparison import are_equivalent, list_expressions
from benchrun.graders.mathematics.structure import parse_structure

MAX_MEMORY_BYTES = 2 * 1024**3


def handle_request(gold: str, answer: str | None) -> dict[str, Any]:
    """Compare `answer` with `gold`. If `answer` is `None`, only parse `gold`."""
    try:
        if answer is not None:
            return {"is_equal": are_equivalent(gold, answer, SympyAlgebra())}
        for text in list_expressions(parse_structure(gold)):
            parse_expression(text)
    except ParseError:
        return {"is_gold_invalid": True}
    except Exception as error:  # SymPy raises many types
        return {"error": type(error).__name__}
    return {}


def serve_requests(timeout_seconds: float) -> None:
    if sys.platform == "linux":
        import resource

        _, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
        if hard_limit == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, hard_limit))
    for line in sys.stdin:
        request = json.loads(line)
        # This timer needs neither the GIL nor a signal, and works even if the parent was killed.
        faulthandler.dump_traceback_later(timeout_seconds, exit=True)
        result = handle_request(request["gold"], request["answer"])
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    serve_requests(float(sys.argv[1]))
