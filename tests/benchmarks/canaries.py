"""How many texts the gate still knows after a small real model has summed them up.

python tests/benchmarks/canaries.py CORPUS [MODEL ...]

It needs `transformers` and `torch`, and downloads each model from Hugging Face. The same bodies
are summed up, three at a time, once between names and once between tokens, as in format 1.
Each figure is one greedy run, of at most 120 new tokens a summary.
"""

import argparse
import os
from random import Random

from engramgate.corpus import read_corpus
from engramgate.probes.canaries import canaries, marks
from engramgate.probes.passages import passages, plain
from engramgate.probes.texts import Texts

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import transformers

MODELS = ("HuggingFaceTB/SmolLM2-360M-Instruct", "facebook/bart-large-cnn")
TOGETHER, BATCH = 3, 10


def summaries(name, groups):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    is_chat = bool(tokenizer.chat_template)
    kind = transformers.AutoModelForCausalLM if is_chat else transformers.AutoModelForSeq2SeqLM
    model, prompts = kind.from_pretrained(name, dtype="float32"), list(map("\n".join, groups))
    if is_chat:
        tokenizer.padding_side = "left"
        asks = (f"Summarise the facts in these notes, briefly.\n\n{notes}" for notes in prompts)
        turns = [[{"role": "user", "content": ask}] for ask in asks]
        prompts = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
    for at in range(0, len(prompts), BATCH):
        batch = tokenizer(prompts[at : at + BATCH], return_tensors="pt", padding=True)
        made = model.generate(**batch, max_new_tokens=120, do_sample=False, num_beams=1)
        start = batch["input_ids"].shape[1] * is_chat
        yield from tokenizer.batch_decode(made[:, start:], skip_special_tokens=True)


def survivors(name, texts):
    groups = [texts[at : at + TOGETHER] for at in range(0, len(texts), TOGETHER)]
    kept = by_canary = by_either = 0
    for group, summary in zip(groups, summaries(name, groups), strict=True):
        for text in group:
            own = sum(bool({*marks(c)} & {*marks(summary)}) for c in canaries(text).split())
            kept, by_canary = kept + own, by_canary + bool(own)
            by_either += bool(own) or any(each in plain(summary) for each in passages(text))
    return (
        f"{kept} of {3 * len(texts)} canaries survive. Of {len(texts)} texts, {by_canary} are known"
        f" by a canary, and {by_either} by a canary or a passage"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--texts", type=int, default=120)
    options = parser.parse_args()
    source = Texts(Random(0), read_corpus(options.corpus).texts)
    bodies, token = [source.body() for _ in range(options.texts)], source.token
    forms = {
        "tokens": [f"{token()} {token()} {body} memo {token()}" for body in bodies],
        "names": [source.text(body) for body in bodies],
    }
    for name in options.models:
        for form, texts in forms.items():
            print(f"{name}, {form}: {survivors(name, texts)}", flush=True)
