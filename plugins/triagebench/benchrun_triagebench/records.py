"""Convert a dialogue state to a gold record."""

from benchrun_triagebench import ids
from benchrun_triagebench.candidates import CandidateSelector
from benchrun_triagebench.pathway import Pathway
from benchrun_triagebench.states import State
from benchrun_triagebench.task import ASK, ASSESS, Data

OPENING_QUESTION = "What brought you here today?"
UNSTATED = "unstated"


def build_gold_record(
    pathway: Pathway, state: State, selector: CandidateSelector, *, split: str, status: str
) -> Data:
    """Build a record that matches `schemas/gold.schema.json`. `status` is public or private."""
    metadata = pathway.metadata
    node = pathway.nodes[state.node]
    record: Data = {
        "case_id": state.id,
        "family_id": pathway.family,
        "benchmark_version": "0.1",
        "schema_version": "1",
        "dialogue_prefix": build_dialogue(pathway, state),
        "candidate_actions": selector.select_candidates(state),
        "reference": _build_reference(pathway, state, selector.get_accepted_texts(state)),
        "route_ids": state.route_ids,
        "pair_ids": sorted(state.pair_ids),
    }
    # Added afterwards, because it contains a hash of the fields above.
    record["provenance"] = {
        "source_type": metadata.get("source_type", "pathway"),
        "author": metadata.get("author", UNSTATED),
        "licence": metadata.get("licence", UNSTATED),
        "pathway_id": pathway.family,
        "node_id": state.node,
        "source_sha256": pathway.sha256,
        "content_sha256": ids.hash_content(record),
        "derivation": ids.DERIVATION,
    }
    record["release"] = {
        "split": split,
        "status": status,
        "geography": metadata.get("geography", UNSTATED),
        "language": metadata.get("language", UNSTATED),
    }
    record["quality"] = {
        "review_status": metadata.get("review_status", "unreviewed"),
        "known_ambiguity": node.known_ambiguity,
        "conflicts": node.conflicts,
        "corrections": node.corrections,
    }
    return record


def build_dialogue(pathway: Pathway, state: State) -> list[Data]:
    """Return the turns from the opening question to the state's last answer."""
    exchanges = [(OPENING_QUESTION, pathway.complaint)]
    exchanges += [(pathway.nodes[name].text, answer) for name, answer in state.history]
    turns = []
    for question, answer in exchanges:
        turns.append({"role": "assistant", "content": question})
        turns.append({"role": "patient", "content": answer})
    return turns


def _build_reference(pathway: Pathway, state: State, accepted_texts: list[str]) -> Data:
    candidate_id, *alternatives = (ids.make_candidate_id(state.id, text) for text in accepted_texts)
    reference = {
        "action_type": ASK if state.question else ASSESS,
        "candidate_id": candidate_id,
        "alternatives": sorted(alternatives),
        "pathway_so_far": [*(name for name, _ in state.history), state.node],
    }
    if not state.question:
        reference["assessment"] = pathway.nodes[state.node].text
    return reference
