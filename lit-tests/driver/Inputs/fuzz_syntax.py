"""Mutates the tokens of MLIR files. Parsing, verifying and printing them must never crash or panic.

fuzz_syntax.py QOPT SECONDS SEED FOLDER...    (with 0 seconds, one batch)
"""

import random
import re
import subprocess
import sys
import time
from pathlib import Path

BATCH = 400
SEPARATOR = "\n// -----\n"
EXTRAS = '0 -1 1 64 9223372036854775807 1e308 ? * x : , ( ) [ ] { } < > = -> f32 i1 index "" %none @none'


def pieces(folders):
    """Each function, or a whole part of a file where there are none."""
    for file in sorted(file for folder in folders for file in Path(folder).rglob("*.mlir")):
        for part in file.read_text().split(SEPARATOR):
            code = re.sub(r"//.*", "", part)
            functions = [found[0] for found in re.finditer(r"(?ms)^( *)func\.func [^\n]*\{$.*?^\1\}", code)]
            yield from (piece for piece in functions or [code] if 0 < len(piece.strip()) < 8000)


def mutate(text, choices):
    tokens = re.findall(r"\d+|[%@#!^]?[A-Za-z_][\w.]*|%\d+|\s+|.", text)
    places = [place for place, token in enumerate(tokens) if token.strip()]
    for place in choices.choices(places, k=choices.randint(1, 2)):
        similar = [token for token in tokens if token[:1].isdigit() == tokens[place][:1].isdigit() and token.strip()]
        tokens[place] = choices.choice(["", choices.choice(EXTRAS.split()), *choices.choices(similar or [""], k=2)])
    return "".join(tokens)


def run(qopt, mutants):
    """How many of them were valid, or None after a crash."""
    text = SEPARATOR.join(mutants).encode()
    done = subprocess.run([qopt, "--split-input-file"], input=text, capture_output=True, check=False)
    is_sound = done.returncode in (0, 1) and b"internal error" not in done.stderr and b"panicked" not in done.stderr
    return sum(bool(part.strip()) for part in done.stdout.split(b"// -----")) if is_sound else None


def culprit(qopt, mutants):
    while len(mutants) > 1:
        first, second = mutants[: len(mutants) // 2], mutants[len(mutants) // 2 :]
        mutants = first if run(qopt, first) is None else second
    return mutants[0]


def main():
    qopt, seconds, seed, *folders = sys.argv[1:]
    choices, corpus, end = random.Random(int(seed)), list(pieces(folders)), time.monotonic() + float(seconds)
    tried = valid = 0
    while tried == 0 or time.monotonic() < end:
        mutants = [mutate(choices.choice(corpus), choices) for _ in range(BATCH)]
        accepted = run(qopt, mutants)
        if accepted is None:
            sys.exit("crashed on:\n" + culprit(qopt, mutants))
        tried, valid = tried + BATCH, valid + accepted
    print(f"{tried} mutants of {len(corpus)} pieces, {valid} of them valid, no crash")


if __name__ == "__main__":
    main()
