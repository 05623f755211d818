#!/usr/bin/env python3
"""Write compile_commands.json at the top of the checkout, for clangd and clang-tidy.

Arguments, such as --config=cpu, go to Bazel.
"""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GCC_ONLY = {"-fno-canonical-system-headers"}


def bazel(command: str, *arguments: str) -> str:
    return subprocess.check_output([ROOT / "bazelw", command, *sys.argv[1:], *arguments], cwd=ROOT, text=True)


def main() -> None:
    # Building makes the generated headers and include links that the commands name.
    bazel("build", "//...")
    directory = bazel("info", "execution_root").strip()
    graph = json.loads(bazel("aquery", "--output=jsonproto", 'mnemonic("CppCompile", //...)'))
    commands = {}
    for action in graph["actions"]:
        arguments = [argument for argument in action["arguments"] if argument not in GCC_ONLY]
        # Clang cannot read GCC's precompiled headers, and without them it finds missing includes.
        if "-include" in arguments:
            del arguments[arguments.index("-include") : arguments.index("-include") + 2]
        position = arguments.index("-c") + 1
        source = arguments[position] = str(ROOT / arguments[position])
        commands[source] = {"directory": directory, "file": source, "arguments": arguments}
    (ROOT / "compile_commands.json").write_text(json.dumps(list(commands.values()), indent=1))


if __name__ == "__main__":
    main()
