"""Assembly from NVIDIA's compiler (NVVM, libdevice and ptxas) and from AMD's (LLVM and ROCm's libraries).

NVIDIA's OpenCL front end comes only with a driver, so clang parses the kernel and hands it on unoptimised.
"""

import hashlib
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path
from tempfile import TemporaryDirectory

from wgprune.confirm.driver.launch import Build

CHIPS = {"sm_80": "a100-pcie-40gb", "gfx906": "mi50", "gfx1030": "radeon-rx-6900-xt"}
EXACT, RELAXED = "-cl-fp32-correctly-rounded-divide-sqrt", "-cl-fast-relaxed-math"
"""The first makes division and square roots what they are in CUDA and HIP."""
_BUILT_INS = Path(__file__).with_name("nvidia_built_ins.cl")
_NVVM = Path(__file__).with_name("nvvm.py")
_PARSE = "clang-16 -x cl -cl-std=CL1.2 -O3 -w -emit-llvm -Xclang -disable-llvm-passes"
_NVPTX = "-target nvptx64-nvidia-nvcl -march=sm_80 -Xclang -no-opaque-pointers -ffp-contract=off"
_NVPTX += " -Xclang -cl-ext=+cl_khr_3d_image_writes"
_LAYOUT = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64"
_LAYOUT += "-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
_OLD_ATTRIBUTES = {"convergent", "nounwind", "readnone", "readonly", "argmemonly"}
_TO_LLVM_7 = {
    r"target triple = .*": 'target triple = "nvptx64-nvidia-cuda"',
    r"target datalayout = .*": f'target datalayout = "{_LAYOUT}"',
    r"(?m)^(define .*?\()(.*)": lambda m: m[1] + re.sub(r" %\d+(?=[,)])", "", m[2]),
    r"(?m)^(attributes #\d+ = )(.*)": lambda m: (
        f"{m[1]}{{ nounwind {' '.join(sorted(_OLD_ATTRIBUTES.intersection(m[2].split())))} }}"
    ),
    r"(?m)^\d+:.*| (noundef|immarg|nofree|spir_kernel|spir_func)\b|(?<=declare) !dbg !\d+": "",
    r"\b(byval|sret)\(.*?\)": r"\1",
    r"\bpoison\b": "undef",
    r"fneg ((?:\w+ )*?)(float|double) ": r"fsub \1\2 -0.0, ",
    r"fneg (<(\d+) x (\w+)>) ": lambda m: f"fsub {m[1]} <{', '.join([f'{m[3]} -0.0'] * int(m[2]))}>, ",
    r"freeze (<.*?>|\S+) (%[\w.]+)": r"bitcast \1 \2 to \1",
    r"(atomicrmw .*|cmpxchg .*), align \d+": r"\1",
    r'(, nameTableKind: \w+|, checksumkind: \w+, checksum: "\w+"| \| DIFlagAllCallsDescribed)': "",
    r"spFlags: ([\w |]+)": lambda m: f"isDefinition: {str('Definition' in m[1]).lower()}",
    r"!llvm.module.flags = .*": "!llvm.module.flags = !{!9000000}\n!nvvmir.version = !{!9000001}\n"
    '!9000000 = !{i32 2, !"Debug Info Version", i32 3}\n!9000001 = !{i32 2, i32 0, i32 3, i32 1}',
    r"call (.*) @__translate_sampler_initializer\(i32 \d+\)( #\d+)?": r"inttoptr i64 0 to \1",
}


class CompilerError(Exception):
    pass


def run(command: Sequence[str | Path], text: str = "") -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise CompilerError(done.stderr[:300])
    return done.stdout


def _inlined(module: str) -> str:
    """Drivers inline every function."""
    return re.sub(r"(?m)^(define internal .*?\)( \w*unnamed_addr)?) #\d+", r"\1 alwaysinline", module)


@dataclass(frozen=True)
class Compilers:
    folder: Path
    """The tools lie anywhere below it, and so does the cache."""

    def assembly(self, build: Build, chip: str) -> str:
        key = repr((build.source, build.options, build.kernel, chip))
        path = self.folder / "cache" / hashlib.sha256(key.encode()).hexdigest()
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            try:
                text = (self._nvidia if chip.startswith("sm_") else self._amd)(build, chip)
            except CompilerError as error:
                text = f"error: {error}"
            path.write_text(text)
        if (text := path.read_text()).startswith("error: "):
            raise CompilerError(text.removeprefix("error: "))
        return text

    def _tool(self, pattern: str) -> Path:
        found = next(self.folder.rglob(pattern), None)
        if found is None:
            raise SystemExit(f"{self.folder}: there is no {pattern} below it")
        return found

    def _parsed(self, build: Build, flags: str) -> str:
        includes = [f"-I{folder}" for folder in build.include_folders]
        command = f"{_PARSE} -S -gline-tables-only {flags} -o - -".split()
        return run([*command, *includes, *build.options], build.source)

    def _amd(self, build: Build, chip: str) -> str:
        target = f"-target amdgcn-amd-amdhsa -mcpu={chip}"
        flags = f"{target} --rocm-device-lib-path={self._tool('ocml.bc').parent}"
        module = self._parsed(build, flags)
        others = rf"(?m)^define (hidden|protected) (amdgpu_kernel )?(?!.*@{build.kernel}\()"
        module = re.sub(others, "define internal ", module)
        code = run(f"clang-16 -x ir -O3 -S -w {target} -nogpulib -o - -".split(), _inlined(module))
        return code.partition(f"\n{build.kernel}:")[2].partition("\n.Lfunc_end")[0]

    def _nvidia(self, build: Build, chip: str) -> str:
        built_ins = self.folder / "cache" / "built_ins.bc"
        if not built_ins.exists():
            run([*f"{_PARSE} {_NVPTX} -c -o".split(), built_ins, _BUILT_INS])
        libraries = built_ins, self._tool("nvptx64--nvidiacl.bc")
        link = " ".join(f"-Xclang -mlink-builtin-bitcode -Xclang {library}" for library in libraries)
        module = self._parsed(build, f"{_NVPTX} {link}")
        for pattern, replacement in _TO_LLVM_7.items():
            module = re.sub(pattern, replacement, module)
        # The inliner of LLVM 7 cannot move the places that a loop's metadata lists.
        places = set(re.findall(r"(?m)^(!\d+) = !DILocation", module))
        module = re.sub(
            r"(?<=distinct !\{).*(?=\})",
            lambda m: ", ".join(filterfalse(places.__contains__, m[0].split(", "))),
            module,
        )
        module = re.sub(rf'(@(?!{build.kernel},)\w+), !"kernel"', r'\1, !"unused"', module)
        module = re.sub(rf"(?m)^define dso_local (?!void @{build.kernel}\()", "define internal ", module)
        module = _inlined(module)
        exact, relaxed = (option in build.options for option in (EXACT, RELAXED))
        options = f"-arch=compute_{chip[3:]} -prec-div={exact:d} -prec-sqrt={exact:d} -ftz={relaxed:d}"
        nvvm = [sys.executable, "-S", _NVVM, self._tool("libnvvm.so"), self._tool("libdevice.10.bc")]
        ptx = run([*nvvm, *options.split(), "-generate-line-info"], module).replace(", debug\n", "\n")
        if size := re.search(
            r"!reqd_work_group_size (!\d+)", module.partition(f"@{build.kernel}(")[2][:4000]
        ):
            sides = re.findall(r"i32 (\d+)", module.partition(f"\n{size[1]} = ")[2].partition("\n")[0])
            ptx = re.sub(r"\.entry \w+\([^)]*\)", lambda m: f"{m[0]}\n.reqntid {', '.join(sides)}", ptx)
        with TemporaryDirectory() as folder:
            source, binary = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
            source.write_text(ptx)
            run([self._tool("ptxas"), f"-arch={chip}", "-lineinfo", "-o", binary, source])
            code = run([self._tool("nvdisasm"), "-c", "-g", binary])
        return code.partition(f"\n.text.{build.kernel}:")[2]
