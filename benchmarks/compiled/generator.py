"""Seeded kernels of one loop, which mix addressing, arithmetic, tests, types and built-ins."""

import random

_INDICES = ("j", "j * n + i", "i * n + j", "i + j", "j * 64 + l", "(i + j) % n", "min(i + j, n - 1)", "p[j]")
_VALUES = (
    *(
        "X * Y",
        "X + Y",
        "X * Y + s",
        "(X - Y) * (X - s)",
        "X / Y",
        "X / w",
        "X / 3.0f",
        "1.0f / X",
        "fabs(X - Y)",
    ),
    *("sqrt(X)", "rsqrt(X)", "exp(X)", "log(X)", "sin(X)", "pow(X, Y)", "tanh(X)", "floor(X)", "fmax(X, Y)"),
    *("(T ? X : Y)", "(float)K", "(float)(X * 0.1)", "(float)((double)X / Y)", "fmin(fmax(X, 0.5f), w)"),
)
_INTEGERS = (
    *(
        "(int)X",
        "(p[j] / n)",
        "(p[j] % 10)",
        "((i + j) / 7)",
        "((u ^ p[j]) >> 3)",
        "((i + j) % 16)",
        "(u * 31 + j)",
    ),
    *(
        "(int)((long)u * p[j] >> 20)",
        "max(u, p[j])",
        "(u % (p[j] | 1))",
        "((unsigned)p[j] / n)",
        "(p[j] & 255)",
    ),
)
_TESTS = (
    *("X < Y", "X > w", "X > s && Y < s", "X > w || Y > w", "(X > s) != (Y > s)", "j < i", "K > l"),
    *("i + j < n", "(X <= s && s < Y) || (Y <= s && s < X)", "(X - s) * (Y - s) < 0"),
)
_STATEMENTS = (
    *("s += V;", "s += V;", "t = t * V + s;", "s = fmax(s, V);", "u += K;", "u ^= K;", "c[j * n + i] = V;"),
    *(
        "if (T) s += V;",
        "if (T) u++;",
        "if (T) t = V; else s -= V;",
        "u += T;",
        "if (T) c[I] = V;",
        "c[i] += V;",
    ),
)
_LOOPS = (
    *["j = 0; j < n; j++"] * 4,
    "j = l; j < n; j += 64",
    "j = 0; j < 600; j++",
    "j = i; j < n * n; j += n",
)


def generated(seed: int) -> str:
    choice = random.Random(seed).choice
    pools = {"V": _VALUES, "K": _INTEGERS, "T": _TESTS, "I": _INDICES}

    def filled(text: str) -> str:
        return "".join(filled(choice(pools[letter])) if letter in pools else letter for letter in text)

    body = " ".join(filled(choice(_STATEMENTS)) for _ in range(choice((1, 2, 2, 3, 4))))
    x, y = filled("a[I]"), choice((filled("b[I]"), filled("b[I]"), "tile[j & 255]", "w * t"))
    index = choice(("int", "int", "int", "unsigned", "size_t"))
    x, y = (each.replace("min(i + j,", "min((int)(i + j),") for each in (x, y))
    body = body.replace("min(i + j,", "min((int)(i + j),").replace("X", "x").replace("Y", "y")
    return f"""
kernel void k(global const float* a, global const float* b, global float* c, \
global const int* p, int n, float w) {{
    {index} i = get_global_id(0), l = get_local_id(0);
    local float tile[256];
    tile[l] = b[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    float s = a[i], t = b[i];
    int u = p[i];
    for ({index} {choice(_LOOPS)}) {{
        float x = {x}, y = {y};
        {body}
    }}
    c[i] = s + t + u;
}}"""
