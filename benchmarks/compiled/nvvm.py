"""PTX from LLVM text on standard input. A process of its own, since libnvvm crashes on what it cannot read.

python nvvm.py LIBNVVM LIBDEVICE OPTION...
"""

import ctypes
import sys
from pathlib import Path


def main() -> None:
    path, libdevice, *options = sys.argv[1:]
    nvvm, program = ctypes.CDLL(path), ctypes.c_void_p()

    def result(name: str) -> str:
        size = ctypes.c_size_t()
        getattr(nvvm, f"nvvmGet{name}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvvm, f"nvvmGet{name}")(program, text)
        return text.value.decode()

    own, library = sys.stdin.buffer.read(), Path(libdevice).read_bytes()
    nvvm.nvvmCreateProgram(ctypes.byref(program))
    nvvm.nvvmAddModuleToProgram(program, own, ctypes.c_size_t(len(own)), b"kernel")
    nvvm.nvvmLazyAddModuleToProgram(program, library, ctypes.c_size_t(len(library)), b"libdevice")
    words = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    if nvvm.nvvmCompileProgram(program, len(options), words):
        raise SystemExit(result("ProgramLog"))
    print(result("CompiledResult"))


if __name__ == "__main__":
    main()
