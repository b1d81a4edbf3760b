"""The folder that holds the peers and the inputs. Each is made once, when it is first needed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from model import ENGINES

BENCH = Path(__file__).resolve().parent
BASH = ["bash", "-o", "errexit", "-o", "pipefail", "-c"]
CORES = len(os.sched_getaffinity(0))
CONDA_PACKAGES = ["coreutils=9.11", "parallel", "grep", "pigz", "zstd", "lz4-c", "xz", "bzip2"]

#: Inputs that are not plain output of the generator. Each command writes $NEW.
RECIPES = {
    "pages": 'generate urls $BYTES | cut -f 1 >"$NEW"',
    "orders": 'generate orders $BYTES >"$NEW"'
    "; generate customers $((BYTES / 10)) >orders.customers",
    # Python's language reference, over and over.
    "english": "python3 -c 'from pydoc_data.topics import topics; print(*topics.values())'"
    ' | mawk \'NF { $1 = $1; text[n++] = $0 } END { for (left = ENVIRON["BYTES"] + 0; left > 0;'
    ' left -= length(line) + 1) print line = text[i++ % n] }\' >"$NEW"',
}

#: Inputs made from another, by suffix. Each command reads stdin and writes $NEW.
CONVERSIONS = {
    "gz": 'pigz >"$NEW"',
    "zst": 'zstd >"$NEW"',
    "frames.zst": 'split -b 4M --filter zstd >"$NEW"',
    "bz2": 'bzip2 >"$NEW"',
    "xz": 'xz -1 -T0 >"$NEW"',
    "lz4": 'lz4 >"$NEW"',
    "nul": "tr '\\n' '\\0' >\"$NEW\"",
    "files": 'mkdir "$NEW"; split -a 5 -l $((BYTES / 5000000 + 1)) - "$NEW/"',
    "out": 'mr-spill -d "$NEW.d" | mr-merge -o sorted.out --overwrite; mv sorted.out "$NEW"',
    **{
        codec: f'mr-run -k none --output-codec {codec} >"$NEW"'
        for codec in ["deflate", "snappy", "hadoop-lz4"]
    },
}


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Workspace:
    def __init__(self, folder: Path, tools: Path) -> None:
        self.folder = folder
        path = [tools, tools / "examples", folder, folder / "peers/bin", os.environ["PATH"]]
        self.environment = os.environ | {
            "PATH": os.pathsep.join(map(str, path)),
            "LC_ALL": "C",
            "BENCH": str(BENCH),
            "AWK": str(BENCH / "awk"),
            "PYTHON": str(folder / "python/bin/python"),
            "HADOOP": str(folder / "hadoop"),
            "CORES": str(CORES),
            "XDG_STATE_HOME": str(folder / "state"),
            "PARALLEL_SHELL": "/bin/sh",
        }

    def install(self, peers: list[str]) -> None:
        """Builds the generator and installs the peers."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self.shell('rustc --edition 2024 -O "$BENCH/generate.rs"')
        if shutil.which("micromamba"):
            create = 'micromamba create --yes --quiet --prefix "$PWD/peers" --channel conda-forge'
            self._once("peers", f"{create} {' '.join(CONDA_PACKAGES)}")
        if set(peers) & set(ENGINES):
            pip = "python/bin/pip install --quiet --disable-pip-version-check"
            self._once("python", f'python3 -m venv python; {pip} -r "$BENCH/requirements.txt"')
        if "hadoop" in peers:
            maven = (
                'mvn --quiet --file "$BENCH/../tests/hadoop/pom.xml" dependency:copy-dependencies'
            )
            self._once("hadoop", f'{maven} -DoutputDirectory="$HADOOP"')
            self.shell('javac -cp "$HADOOP/*" -d "$HADOOP" "$BENCH/HadoopJob.java"')

    def versions(self) -> str:
        script = "sort --version | sed -n 1p; mawk -W version 2>&1 | sed -n 1p"
        found = subprocess.check_output([*BASH, script], env=self.environment, text=True)
        return ", ".join(found.splitlines() + (BENCH / "requirements.txt").read_text().split())

    def input(self, name: str, size: str, size_in_bytes: int) -> Path:
        """The path of an input, which is generated if it is missing."""
        path = self.folder / "inputs" / size / name
        if path.exists():
            return path
        shape, _, suffix = name.partition(".")
        script = RECIPES.get(shape, f'generate {shape} $BYTES >"$NEW"')
        if suffix:
            self.input(shape, size, size_in_bytes)
            script = f"exec <{shape}; {CONVERSIONS[suffix]}"
        note(f"generating {path}")
        path.parent.mkdir(parents=True, exist_ok=True)
        start = f'cd inputs/{size}; export BYTES={size_in_bytes}; NEW={name}.new; rm -rf "$NEW"'
        self.shell(f'{start}; {script}; sync "$NEW"; mv "$NEW" {name}')
        return path

    def _once(self, name: str, script: str) -> None:
        installed = self.folder / name / ".installed"
        if not installed.exists():
            note(f"installing {installed.parent}")
            self.shell(script)
            installed.touch()

    def shell(self, script: str) -> None:
        subprocess.run(
            [*BASH, script], cwd=self.folder, env=self.environment, stdout=sys.stderr, check=True
        )
