"""Each corpus kernel at small sizes, with a numpy reference. Run as a script, it writes the index files.

`CASES` has NAME, whose sizes its trial launches divide, and NAME-ragged where the kernel allows other sizes.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from opencl_oracle import Case

FOLDER = Path(__file__).parent.parent / "kernels_corpus"
CASES = {}


@dataclass(frozen=True, eq=False)
class CorpusCase(Case):
    trials: tuple = ()
    """Candidates known to be right: a local size, or the settings that differ from the baseline's."""

    @property
    def launches(self):
        return [self.launch(**t) if isinstance(t, dict) else self.launch(t) for t in self.trials]


def sizes(defines, *trials):
    return {name: int(value) for name, value in (pair.split("=") for pair in defines.split())}, trials


def kernel(exact, ragged=None, names=None):
    """Registers the function as the reference of the kernel of its name, or of `names`."""

    def register(reference):
        for name in names or [reference.__name__]:
            for label, shape in [(name, exact), (f"{name}-ragged", ragged)]:
                if shape:
                    target, overrides = FOLDER / f"{name}.toml", {"defines": shape[0]}
                    CASES[label] = CorpusCase(label, target, overrides, reference, shape is ragged, shape[1])
        return reference

    return register


def index_files():
    """A graph of 8192 nodes with skewed degrees and mostly near neighbours, its levels, an ELL pattern."""
    random = np.random.RandomState(2024)  # Unlike Generator's, its streams never change.
    nodes = 8192
    degrees = np.minimum(1 + random.geometric(0.1, nodes), 64)
    start = np.concatenate([[0], np.cumsum(degrees)])
    owner = np.repeat(np.arange(nodes), degrees)
    reach = np.where(random.randint(10, size=len(owner)) == 0, nodes, 128)
    columns = (owner + random.randint(-reach, reach)) % nodes
    columns = columns[np.lexsort([columns, owner])]

    level = np.full(nodes, -1)
    level[0] = 0
    for depth in range(5):
        found = columns[level[owner] == depth]
        level[found[level[found] < 0]] = depth + 1

    ell = np.sort((np.arange(4096) + random.randint(-64, 64, (8, 4096))) % 4096, axis=0)
    ell[np.arange(8)[:, None] >= random.randint(4, 9, 4096)] = -1
    return {
        "sparse_row_start.npy": start.astype("i4"),
        "sparse_columns.npy": columns.astype("u2"),
        "bfs_level.npy": level.astype("i4"),
        "ell_columns.npy": ell.astype("i2").ravel(),
    }


@kernel(sizes("N=768", (96,)), sizes("N=1009", (64,)))
def vector_add(v):
    return {"c": v.a + v.b}


@kernel(sizes("WIDTH=48 HEIGHT=32", (16, 4), (3, 32)))
def copy(v):
    return {"dst": v.src}


@kernel(
    sizes("WIDTH=64 HEIGHT=32", {"TILE": 32, "ROWS": 8, "PAD": 1}),
    sizes("WIDTH=45 HEIGHT=37", {"TILE": 8, "ROWS": 2}),
)
def transpose(v):
    return {"dst": v.src.reshape(v.height, v.width).T}


@kernel(sizes("WIDTH=48 HEIGHT=32", (16, 4)), sizes("WIDTH=45 HEIGHT=29", (8, 6)))
def stencil(v):
    u = v.in_.reshape(v.height, v.width)
    out = u.copy()
    out[1:-1, 1:-1] += v.alpha * (np.diff(u, 2, axis=0)[:, 1:-1] + np.diff(u, 2, axis=1)[1:-1])
    return {"out": out}


@kernel(sizes("ROWS=4 COLS=256", {"GROUP": 32}), sizes("ROWS=3 COLS=201", {"GROUP": 128}))
def reduction(v):
    return {"sums": v.in_.reshape(-1, v.cols).sum(axis=1)}


def product(v):
    return v.a.reshape(v.M, v.K) @ v.b.reshape(v.K, v.N)


@kernel(sizes("M=16 N=32 K=8", (16, 4)), sizes("M=13 N=29 K=7", (8, 3)))
def matmul_naive(v):
    return {"c": product(v)}


@kernel(sizes("M=16 N=32 K=16", {"TILE": 8, "WORK": 2}), sizes("M=17 N=29 K=13", {"TILE": 12, "WORK": 4}))
def matmul_tiled(v):
    return {"c": product(v)}


@kernel(
    sizes(
        "M=32 N=32 K=24",
        {"BM": 16},
        {"BN": 16, "TM": 2, "PAD": 4, "PREFETCH": 1, "DOUBLE_LOCAL": 1, "DOUBLE_FRAG": 1},
    )
)
def gemm_pipelined(v):
    return {"c": product(v)}


@kernel(
    sizes("M=16 N=32 K=4", {"GROUP_X": 8, "SWAP": 0, "COARSEN_X": 2, "COARSEN_Y": 2, "CYCLIC": 1}),
    sizes("M=27 N=19 K=5", {"GROUP_X": 4, "COARSEN_X": 4, "COARSEN_Y": 2}),
)
def loop_nest(v):
    return {"c": v.c + product(v).ravel()}


@kernel(sizes("ROWS=192 COLS=16", (48,)), sizes("ROWS=157 COLS=11", (32,)))
def gemv(v):
    return {"y": v.alpha * v.x @ v.a.reshape(v.cols, v.rows) + v.beta * v.y}


kernel(sizes("ROWS=64 COLS=64", {}, {"BLOCK": 16, "SLICES": 4, "WORK": 4}), names=["gemv_blocked"])(gemv)


@kernel(sizes("N=48", {"SLICES": 8}, {"BLOCK": 8, "SLICES": 8}))
def symv(v):
    lower = np.tril(v.a.reshape(v.n, v.n).T)
    return {"y": v.alpha * (lower + np.tril(lower, -1).T) @ v.x + v.beta * v.y}


@kernel(sizes("N=48", (48, 2), (2, 16)))
def fermi_coalesced(v):
    return {"c": v.a + v.b}


@kernel(sizes("N=24", (8, 8), (24, 2)))
def fermi_reuse(v):
    return {"c": v.a.reshape(v.n, v.n) @ v.b.reshape(v.n, v.n)}


@kernel(sizes("N=48", (16, 4), (6, 8)))
def fermi_scattered(v):
    mixed = [i * 2654435761 % 2**32 for i in range(v.n**2)]
    places = [(h ^ h >> 15) * 2246822519 % 2**32 // 16 % v.n**2 for h in mixed]
    return {"out": v.in_[places]}


@kernel(sizes("N=3072 ITEMS=192", (64,)), sizes("N=2999 ITEMS=200", (48,)))
def axpy_vector(v):
    return {"y": v.y + v.alpha * v.x}


@kernel(sizes("ROWS=4 COLS=192", {"GROUP": 48}), sizes("ROWS=3 COLS=101", {"GROUP": 7}))
def softmax(v):
    powers = np.exp(v.in_.reshape(-1, v.cols))
    return {"out": powers / powers.sum(axis=1, keepdims=True)}


@kernel(sizes("ROWS=16 COLS=64", (32, 2)), sizes("ROWS=13 COLS=59", (12, 4)))
def bias_gelu(v):
    x = v.in_.reshape(v.rows, v.cols) + v.bias
    return {"out": x / (1 + np.exp(-math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)))}


@kernel(sizes("WIDTH=16 HEIGHT=8 CHANNELS=6", (8, 4, 2), (16, 1, 3)))
def max_pool(v):
    return {"out": v.in_.reshape(v.CHANNELS, v.HEIGHT, 2, v.WIDTH, 2).max(axis=(2, 4))}


@kernel(sizes("ROWS=256", (64,)), sizes("ROWS=211", (48,)))
def spmv_csr(v):
    end = v.row_start[v.rows]
    return {"y": np.add.reduceat(v.values[:end] * v.x[v.columns[:end]], v.row_start[: v.rows])}


kernel(
    sizes("ROWS=64", {"GROUP": 64, "LANES": 8}),
    sizes("ROWS=53", {"GROUP": 96, "LANES": 4}),
    names=["spmv_csr_vector"],
)(spmv_csr)


@kernel(sizes("ROWS=128 BATCH=2", (32, 2)), sizes("ROWS=101 BATCH=3", (24, 2)))
def spmv_ell(v):
    columns = v.columns.reshape(v.slots, v.pitch)
    terms = v.values.reshape(v.batch, v.slots, v.pitch) * v.x.reshape(v.batch, v.pitch)[:, columns]
    return {"y": (terms * (columns >= 0)).sum(axis=1)[:, : v.rows]}


@kernel(sizes("NODES=1024", (128,)), sizes("NODES=907", (48,)))
def bfs(v):
    for node in np.flatnonzero(v.level[: v.nodes] == v.depth):
        neighbours = v.targets[v.edge_start[node] : v.edge_start[node + 1]]
        v.reached[neighbours[v.level[neighbours] < 0]] = 1
    return {"reached": v.reached}


@kernel(sizes("N=48", (16, 8), (12, 3)))
def floyd_warshall(v):
    dist = v.dist.reshape(v.n, v.n)
    return {"shorter": np.minimum(dist, np.add.outer(dist[:, v.via], dist[v.via]))}


@kernel(sizes("NX=16 NY=8 NZ=8", (8, 4, 2)), sizes("NX=13 NY=10 NZ=7", (4, 3, 4)))
def stencil_3d(v):
    u, rhs, out = (grid.reshape(v.nz + 2, v.ny + 2, v.nx + 2) for grid in (v.u, v.rhs, v.next))
    around = sum(np.roll(u, shift, axis) for axis in range(3) for shift in (-1, 1))
    out[1:-1, 1:-1, 1:-1] = ((around - rhs) / 6)[1:-1, 1:-1, 1:-1]
    return {"next": out}


@kernel(sizes("WIDTH=32 HEIGHT=16 RADIUS=2", (16, 4)), sizes("WIDTH=23 HEIGHT=17 RADIUS=2", (6, 1)))
def convolution(v):
    padded = np.pad(v.in_.reshape(v.height, v.width), v.RADIUS, "edge")
    windows = sliding_window_view(padded, (2 * v.RADIUS + 1,) * 2)
    return {"out": windows.reshape(v.height * v.width, -1) @ v.weights}


@kernel(sizes("ROWS=3 COLS=128", {"GROUP": 32}), sizes("ROWS=3 COLS=101", {"GROUP": 24}))
def scan(v):
    return {"out": v.in_.reshape(-1, v.cols).cumsum(axis=1)}


@kernel(sizes("N=2048 ITEMS=256 BINS=64", (32,)), sizes("N=1999 ITEMS=250 BINS=64", (48,)))
def histogram(v):
    return {"counts": v.counts + np.histogram(v.samples, v.BINS, (-1, 1))[0]}


@kernel(sizes("N=1536", (64,), (24,)))
def bitonic_step(v):
    runs = np.sort(v.keys.reshape(-1, 2, v.run // (2 * v.gap), 2, v.gap), axis=3)
    runs[:, 1] = runs[:, 1, :, ::-1]
    return {"keys": runs}


@kernel(sizes("N=64", (16,)), sizes("N=53", (24,)))
def nbody(v):
    place, mass = np.split(v.bodies.reshape(-1, 4), [3], axis=1)
    r = place[None] - place[:, None]
    pull = mass * r / ((r**2).sum(axis=2, keepdims=True) + v.softening) ** 1.5
    return {"acceleration": np.pad(pull.sum(axis=1), [(0, 0), (0, 1)])}


@kernel(sizes("N=1536", (64,), (48,)))
def fft_pass(v):
    # Back to samples, interleaved, and forward again at twice the length.
    halves = np.fft.ifft(v.in_.view(complex).reshape(2, -1, v.span))
    return {"out": np.fft.fft(halves.transpose(1, 2, 0).reshape(-1, 2 * v.span)).view(float)}


@kernel(sizes("LOG_POINTS=6 BATCH=3", {"GROUP": 16}), sizes("LOG_POINTS=6 BATCH=2", {"GROUP": 24}))
def fft_local(v):
    return {"out": np.fft.fft(v.in_.view(complex).reshape(v.BATCH, -1)).view(float)}


@kernel(sizes("WIDTH=32 HEIGHT=16", (8, 8)), sizes("WIDTH=27 HEIGHT=13", (12, 4)))
def sobel(v):
    windows = sliding_window_view(np.pad(v.src, [(1, 1), (1, 1), (0, 0)], "edge"), (3, 3), (0, 1))
    across = np.outer([1, 2, 1], [-1, 0, 1])
    return {"dst": np.hypot(np.tensordot(windows, across), np.tensordot(windows, across.T))}


@kernel(sizes("WIDTH=32 HEIGHT=16", (16, 4)), sizes("WIDTH=27 HEIGHT=13", (8, 3)))
def downsample(v):
    return {"dst": v.src.reshape(v.height, 2, v.width, 2, 4).mean(axis=(1, 3))}


@kernel(sizes("PIXELS=768", (128,)), sizes("PIXELS=761", (40,)))
def grayscale(v):
    return {"gray": (v.rgb.reshape(-1, 3) @ [77, 150, 29] + 128) // 256}


@kernel(sizes("WIDTH=24 HEIGHT=16", (8, 8)), sizes("WIDTH=29 HEIGHT=19", (16, 2)))
def mandelbrot(v):
    # The orbit is chaotic, so this has to round as the kernel does: in single precision.
    rows, cols = np.indices((v.height, v.width), np.float32) * np.float32(v.step)
    x, y = cx, cy = cols - 2, rows - 1
    escape = np.zeros(x.shape, int)
    for _ in range(v.limit):
        inside = x * x + y * y <= 4
        x, y = np.where(inside, x * x - y * y + cx, x), np.where(inside, 2 * x * y + cy, y)
        escape += inside
    return {"escape": escape}


@kernel(sizes("N=512", (64,)), sizes("N=499", (96,)))
def black_scholes(v):
    cdf = np.vectorize(lambda d: (1 + math.erf(d / math.sqrt(2))) / 2)
    spot, years = np.exp(v.log_spot), np.maximum(v.root_years, 0.125) ** 2
    d1 = (v.log_spot + (v.rate + v.volatility**2 / 2) * years) / (v.volatility * np.sqrt(years))
    d2 = d1 - v.volatility * np.sqrt(years)
    strike = np.exp(-v.rate * years)
    return {"call": spot * cdf(d1) - strike * cdf(d2), "put": strike * cdf(-d2) - spot * cdf(-d1)}


@kernel(sizes("N=256 FEATURES=4 CLUSTERS=5", (64,)), sizes("N=211 FEATURES=4 CLUSTERS=7", (48,)))
def kmeans(v):
    offsets = v.points.reshape(-1, v.n).T[:, None] - v.centres.reshape(v.clusters, -1)
    nearest = np.linalg.norm(offsets, axis=2).argmin(axis=1)
    return {"nearest": nearest, "members": v.members + np.bincount(nearest, minlength=v.clusters)}


if __name__ == "__main__":
    for file_name, data in index_files().items():
        np.save(FOLDER / file_name, data)
