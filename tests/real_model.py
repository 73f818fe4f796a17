"""Run a real model in llama-server: the TriageBench example, and one pair of CCIP.

tox -e real-model
"""

import json
import socket
import struct
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download

import benchrun

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]


def read_tensors(path):
    """Yield each tensor as float32. NumPy has no bfloat16, which is a float32's upper half."""
    data = path.read_bytes()
    (size,) = struct.unpack("<Q", data[:8])
    for name, entry in json.loads(data[8 : 8 + size]).items():
        if name != "__metadata__":
            start, end = (8 + size + offset for offset in entry["data_offsets"])
            halves = np.frombuffer(data[start:end], "<u2").astype("<u4")
            yield name, (halves << 16).view("<f4").reshape(entry["shape"])


def convert_to_gguf(model_directory, target):
    config = json.loads((model_directory / "config.json").read_text())
    tokenizer = json.loads((model_directory / "tokenizer.json").read_text("utf-8"))
    vocabulary = tokenizer["model"]["vocab"]
    special_ids = {token["id"] for token in tokenizer["added_tokens"]}
    head_counts = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(head_counts["q_proj"])
    writer.add_head_count_kv(head_counts["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    token_types = gguf.TokenType.NORMAL, gguf.TokenType.CONTROL
    writer.add_token_types(
        [token_types[token_id in special_ids] for token_id in range(len(vocabulary))]
    )
    gguf.SpecialVocab(model_directory, load_merges=True).add_to_gguf(writer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in read_tensors(model_directory / "model.safetensors"):
        if head_count := head_counts.get(
            name.split(".")[-2]
        ):  # llama.cpp interleaves the rotary halves
            weights = (
                weights.reshape(head_count, 2, -1, weights.shape[1])
                .swapaxes(1, 2)
                .reshape(weights.shape)
            )
        dtype = np.float16 if weights.ndim == 2 else np.float32
        writer.add_tensor(names.get_name(name, [".weight"]), weights.astype(dtype))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def start_llama_server(model, log):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = ["llama-server", "-m", model, "--port", str(port), "-c", "8192", "-np", "1"]
    command += ["--threads", "1"]  # its threads spin, so several stall on a busy machine
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            while process.poll() is None:
                with suppress(OSError):
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5).close()
                    break
                time.sleep(0.2)
            else:
                sys.exit(f"llama-server exited before it was ready; see {log}")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def main(work_directory):
    model = work_directory / "smollm2-135m-instruct.gguf"
    convert_to_gguf(Path(snapshot_download(MODEL, allow_patterns=FILES)), model)
    with start_llama_server(model, work_directory / "server.log") as base_url:
        for plugin, limit, expected_case_count in (("triagebench", None, 93), ("ccip", 2, 2)):
            report = benchrun.run(
                plugin,
                benchrun.example(plugin, work_directory / plugin).gold,
                f"openai:{MODEL}",
                work_directory / f"{plugin}-run",
                base_url=base_url,
                temperature=0,
                max_tokens=2000,
                concurrency=1,
                timeout=900,
                limit=limit,
            )
            print(report, end="\n\n", flush=True)
            assert (report.counts.cases, report.counts.missing) == (expected_case_count, 0)
            assert report.counts.scored
            assert report.meta["structured_output"] == "yes"


if __name__ == "__main__":
    main(Path(sys.argv[1]))
