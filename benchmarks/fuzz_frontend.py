"""Mutate OpenCL sources and report each input that crashes or stalls the front end.

python benchmarks/fuzz_frontend.py --seconds 60 --seed 0 [FILE...]
"""

import argparse
import random
import re
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

import numpy as np

from wgprune.frontend.source import Program, Source, read_source
from wgprune.frontend.variants import parse_variants

STALL_SECONDS = 10
SETTINGS = {"N": np.array([0, 1, -2, 4]), "T": np.array(["float", "int4", "float", ""])}
SEEDS = [
    "#define CAT_(a, b) a ## b\n#define CAT(a, b) CAT_(a, b)\n#define S(x) #x\n"
    '#define P(f, ...) printf(f, ## __VA_ARGS__)\nvoid f(T CAT(x, N)) { P(S(a "b")); P("", __LINE__); }\n',
    "#if defined(N) && 8 / N > 1u || N << 2 ? 'a' : ~0\nint a;\n#elif __has_include(<x.h>)\n#error no\n"
    '#else\n#line 7 "other.cl"\n#undef N\n#pragma once\n#endif\n',
    "typedef struct __attribute__((packed, aligned(N))) s { int a : 3; union { T b; }; } s_t;\n"
    "enum e { A = 1, B }; constant s_t v[] = { [0] = { .a = 1 } }; int (*g(int (*)[2]))[3];\n",
    "typedef float4 v; kernel __attribute__((reqd_work_group_size(N, 1, 1))) void k(global v *p) {\n"
    '_Pragma("unroll N") for (int i = 0; i < vec_step(v); i++) p[i].x = (v)(1, 2.0h, i ?: 3, 4).y;\n'
    'switch (N) { case 1 ... 3: asm volatile("" : "=r"(p[0]) : "r"(1)); default: goto end; } end: ; }\n',
]
WORDS = re.compile(r"\w+|\s+|.")
EXTRAS = WORDS.findall(
    "\\\"'\0\r$@é/*//... typeof _Atomic _Alignas _Static_assert _Generic offsetof sizeof static void auto "
    "__COUNTER__ __FILE__ include ifdef 99999999999999999999 0x 1e do while if else return long pipe"
)


def mutate(text: str, vocabulary: list[str], generator: random.Random) -> str:
    words = WORDS.findall(text)
    for _ in range(generator.randint(1, 4)):
        start = generator.randrange(len(words) + 1)
        end = start + generator.choice((0, 1, 1, 2, 8))
        elsewhere = generator.randrange(len(words) + 1)
        words[start:end] = generator.choice(
            (
                [],
                [" ", generator.choice(vocabulary), " "],
                words[start:end] * 2,
                words[elsewhere : elsewhere + 6],
            )
        )
    return "".join(words)


def check(text: str) -> str:
    """Whether `text` is accepted or refused; any exception is a fault."""
    started = time.process_time()
    variants = parse_variants(Program((Source("<fuzz>", text),)), SETTINGS)
    assert time.process_time() - started < STALL_SECONDS, "stalled"
    assert sorted(row for variant in variants for row in variant.rows) == list(range(len(SETTINGS["N"])))
    messages = [str(variant.error) for variant in variants if variant.error]
    return "refused" if len(messages) == len(variants) else "accepted"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="sources to mutate; by default the corpus")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    paths = arguments.files or sorted((Path(__file__).parents[1] / "kernels_corpus").glob("*.cl"))
    sources = [read_source(path).text for path in paths]
    vocabulary = sorted({word for text in SEEDS for word in WORDS.findall(text)}) + EXTRAS
    generator = random.Random(arguments.seed)
    outcomes: Counter[str] = Counter()
    faults = set()
    deadline = time.monotonic() + arguments.seconds
    while time.monotonic() < deadline:
        text = mutate(generator.choice(sources if generator.random() < 0.1 else SEEDS), vocabulary, generator)
        try:
            outcomes[check(text)] += 1
        except Exception as error:
            outcomes["crashed"] += 1
            place = traceback.extract_tb(error.__traceback__)[-1]
            if (place.filename, place.lineno) not in faults:
                faults.add((place.filename, place.lineno))
                print(f"{place.filename}:{place.lineno}: {error!r}\n{text!r}\n")
    print(dict(outcomes))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
