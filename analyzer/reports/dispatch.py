"""A dispatch table as a header for C99 and C++."""

import json
import re
from collections.abc import Mapping, Sequence
from string import Template

from ..confirm.results import Trial
from ..errors import InputError
from ..problem.model import Setting

_HEADER = Template("""\
/* Launches of $kernel, each confirmed at one problem size. Written by wgprune. */
#ifndef ${NAME}_DISPATCH_H
#define ${NAME}_DISPATCH_H

#include <stddef.h>

#define ${NAME}_DEVICE $device
#define ${NAME}_DIMENSIONS $dimensions
#define ${NAME}_LAUNCHES $count

typedef struct {
    long long sizes[$width]; /* $size_names */
    size_t local_size[3];
    size_t global_size[3];
    double time_ms;
    const char *options; /* the parameters, as build options */
$parameter_fields} ${name}_launch;

static const ${name}_launch ${name}_launches[${NAME}_LAUNCHES] = {
$rows};

/* The launch of the nearest problem size, by ratio. It was confirmed at that size only: for another, compute
   the global size anew, and see that the work-group size divides it or that the kernel may be padded. */
static inline const ${name}_launch *${name}_nearest($formals) {
    const long long sizes[$width] = {$actuals};
    const ${name}_launch *best = NULL;
    double least = 0;
    for (size_t i = 0; i < ${NAME}_LAUNCHES; ++i) {
        double distance = 1;
        for (size_t k = 0; k < $width; ++k) {
            double ratio = (1.0 + (double)sizes[k]) / (1.0 + (double)${name}_launches[i].sizes[k]);
            distance *= ratio < 1 ? 1 / ratio : ratio;
        }
        if (!best || distance < least) {
            best = &${name}_launches[i];
            least = distance;
        }
    }
    return best;
}

/* The launch that was confirmed at exactly this problem size, or NULL. */
static inline const ${name}_launch *${name}_find($formals) {
    const ${name}_launch *launch = ${name}_nearest($actuals);
    return $is_exact ? launch : NULL;
}

#endif
""")


def dispatch_header(
    name: str, kernel: str, device: str, dimensions: int, launches: Sequence[tuple[Mapping[str, int], Trial]]
) -> str:
    """`name` starts its identifiers. `launches` has each problem size with its winner."""
    sizes, first = launches[0]
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise InputError(f"prefix: {name!r} is not a C identifier")
    # A bare name could be a macro in the host program too.
    variables = [f"size_{size}" for size in sizes]
    types = {n: "const char *" if isinstance(v, str) else "long long " for n, v in first.settings.items()}
    return _HEADER.substitute(
        kernel=kernel,
        name=name,
        NAME=name.upper(),
        device=_literal(device),
        dimensions=dimensions,
        count=len(launches),
        width=len(variables),
        size_names=", ".join(sizes),
        parameter_fields="".join(f"    {kind}param_{parameter};\n" for parameter, kind in types.items()),
        rows="".join(f"    {_initialiser(*each)},\n" for each in launches),
        formals=", ".join(f"long long {variable}" for variable in variables),
        actuals=", ".join(variables),
        is_exact=" && ".join(f"launch->sizes[{k}] == {variable}" for k, variable in enumerate(variables)),
    )


def _initialiser(sizes: Mapping[str, int], best: Trial) -> str:
    options = " ".join(f"-D{name}={_one_word(value)}" for name, value in best.settings.items())
    lists = sizes.values(), best.local_size or (), best.global_size
    fields = [
        *(f"{{{', '.join(map(str, values))}}}" for values in lists),
        f"{best.time_ms:.6g}",
        _literal(options),
    ]
    return f"{{{', '.join([*fields, *map(_literal, best.settings.values())])}}}"


def _one_word(value: Setting) -> str:
    """Drivers split options at spaces, and few know quotes. To the preprocessor, a comment is a space."""
    return re.sub(r"\s+", "/**/", re.sub(r"/\s+", "/", str(value).strip()))


def _literal(value: Setting) -> str:
    # A question mark could start a trigraph.
    return json.dumps(value, ensure_ascii=False).replace("?", r"\?")
