"""Runs the examples of pages of the manual, each page in a folder of its own.

manual.py ROOT SCRATCH PAGE...

| Block                                           | Is                                                  |
| `sh`                                            | run, except for `make` and the benchmarks           |
| `console`                                       | run, and must print what it shows                   |
| one whose first line is a comment naming a file | saved as that file, which a later command must name |
| `text`                                          | a sketch                                            |
| any other                                       | a quotation from a test or an example               |
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")
FILE_NAME = re.compile(r"(?://|#|;) ([\w-]+\.\w+)\n")


def run(commands, folder):
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", commands], cwd=folder, stdout=subprocess.PIPE, check=True)
    return done.stdout.decode()


def rounded(output):
    """The last digits of a number depend on the processor."""
    return re.sub(r"\d+\.\d{10,}", lambda number: f"{float(number[0]):.9g}", output)


def is_quoted(text, root):
    lines = {line.strip() for line in text.splitlines()}
    files = (file for folder in ["examples", "lit-tests"] for file in (root / folder).rglob("*") if file.is_file())
    return any(lines <= {"", *map(str.strip, file.read_text(errors="replace").splitlines())} for file in files)


def check(page, root, folder):
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "target").mkdir(parents=True)
    (folder / "target/release").symlink_to(Path(shutil.which("qopt")).parent)
    for name in ["benches", "examples", "lit-tests", "tests"]:
        (folder / name).symlink_to(root / name)
    unused = set()
    for language, text in BLOCK.findall(page.read_text()):
        if language in ("sh", "console"):
            unused = {name for name in unused if name not in text}
        if language == "sh":
            run(re.sub(r"(?m)^(make |benches/).*", "", text), folder)
        elif language == "console":
            for command, expected in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", text):
                found = run(command, folder)
                assert rounded(found) == rounded(expected), f"{page}: `{command}` printed\n{found}"
        elif named := FILE_NAME.match(text):
            (folder / named[1]).write_text(text)
            unused.add(named[1])
        else:
            assert language == "text" or is_quoted(text, root), f"{page}: no test holds this:\n{text}"
    assert not unused, f"{page}: no command uses {unused}"


if __name__ == "__main__":
    root, scratch, *pages = map(Path, sys.argv[1:])
    for page in pages:
        check(page, root, scratch / page.stem)
