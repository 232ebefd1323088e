"""Carry a model's tokenizer and chat template into its GGUF file."""

import json
from pathlib import Path
from typing import Any

import gguf

Type = gguf.TokenType


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path, size: int, template: str | None) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    model = tokenizer["model"]
    if model.get("type", "BPE") != "BPE":
        raise ValueError(f"its tokenizer is {model['type']}, not BPE")
    pieces = bool(model.get("byte_fallback"))
    tokens, types = [f"[unused {number}]" for number in range(size)], [Type.UNUSED] * size
    for text, number in model["vocab"].items():
        is_byte = pieces and len(text) == 6 and text.startswith("<0x")
        tokens[number], types[number] = text, Type.BYTE if is_byte else Type.NORMAL
    for added in tokenizer.get("added_tokens", ()):
        tokens[added["id"]] = added["content"]
        types[added["id"]] = Type.CONTROL if added.get("special") else Type.USER_DEFINED
    writer.add_tokenizer_model("llama" if pieces else "gpt2")
    writer.add_tokenizer_pre("default" if pieces else _splitting_rule(tokenizer.get("pre_tokenizer")))
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    if pieces:  # SentencePiece numbers its pieces in the order in which it merges them.
        writer.add_token_scores([-float(number) for number in range(size)])
    special = gguf.SpecialVocab(folder, load_merges=not pieces, n_vocab=size)
    special.add_special_token.setdefault("bos", pieces)
    special.chat_template = template or special.chat_template
    special.add_to_gguf(writer, quiet=True)


def _splitting_rule(pre_tokenizer: dict[str, Any] | None) -> str:
    """llama.cpp's name for how this tokenizer splits text before merging."""
    steps = (pre_tokenizer or {}).get("pretokenizers") or [pre_tokenizer or {}]
    kinds = [step.get("type") for step in steps]
    if kinds == ["Digits", "ByteLevel"]:
        return "smollm"
    if kinds == ["ByteLevel"]:
        return "gpt-2"
    if kinds == ["Split", "ByteLevel"] and r"\p{N}{1,3}" in steps[0]["pattern"].get("Regex", ""):
        return "llama-bpe"
    raise ValueError("its tokenizer splits text in a way that is not known here")
