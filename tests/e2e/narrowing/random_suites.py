"""Makes small suites whose tests share state, changes them, and holds rtrace against the full run.

Each test compares what it sees with what it saw when the suite was made. So any change that
reaches a test breaks it, and a selected run that lacks an earlier test goes wrong too.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ways import CHECK, IMPORTS, INSTALLED, SOURCES, WAYS


class Suite:
    def __init__(self, seed, runner):
        self.dice, self.runner = random.Random(seed), runner
        self.ways = self.dice.sample(WAYS, 5)
        self.sources = [self.dice.choice(list(SOURCES)) for _ in self.ways]
        self.numbers = [self.dice.randrange(10, 50) for _ in self.ways]
        self.expected = {}
        self.files = {f"test_{name}.py": self.new_file(name, True) for name in "bdf"}

    def step(self, *, looks):
        at = self.dice.randrange(len(self.ways))
        # A look may fill a cache, whether or not the test keeps what it sees.
        choices = self.ways[at][2 if looks or self.dice.random() < 0.25 else 1].split("|")
        text = self.dice.choice(choices).strip().replace("@", str(at))
        text = text.replace("KEY", repr(self.dice.choice("abc")))
        return f"seen.append({text})" if looks else text

    def new_file(self, name, looks):
        def steps(most):
            count = self.dice.randint(1, most)
            return [self.step(looks=looks and self.dice.random() < 0.6) for _ in range(count)]

        def seldom():
            return [self.step(looks=False)] if self.dice.random() < 0.25 else []

        tests = {f"test_{name}{at}": steps(3) for at in range(self.dice.randint(2, 4))}
        return {"import": seldom(), "set-up": seldom(), **tests}

    def test_file(self, parts):
        lines = ["import copy, logging, os, pickle, unittest, installed, lib", "from lib import *"]
        lines += ["from checks import check", *parts["import"]]
        set_up = "; ".join(parts["set-up"]) or "pass"
        if self.runner == "pytest":
            lines += ["import pytest", "@pytest.fixture(scope='module')", "def shared():"]
            lines += [f"    {set_up}", "    return []", "class Tests:"]
        else:
            lines += ["class Tests(unittest.TestCase):", "    @classmethod"]
            lines += [f"    def setUpClass(cls): {set_up}"]
        for name, steps in parts.items():
            if name.startswith("test"):
                shares = self.runner == "pytest" and name[-1] in "02"
                lines += [f"    def {name}(self{', shared' * shares}):", "        seen = []"]
                more = ["shared.extend(seen); seen += shared"] * shares
                check = f"check({name!r}, seen, {self.expected.get(name, '[]')!r})"
                lines += [f"        {step}" for step in [*steps, *more, check]]
        return "\n".join(lines) + "\n"

    def texts(self):
        lib = IMPORTS + "def read(name):\n    with open(name) as file: return file.read()\n"
        texts = {
            "lib.py": lib,
            "checks.py": CHECK,
            "pytest.ini": "[pytest]\npython_classes = Tests",
        }
        for at, (way, source) in enumerate(zip(self.ways, self.sources)):
            value, path, text = (it.replace("@", str(at)) for it in SOURCES[source])
            text = re.sub(r"NUMBER(?!\d)", str(self.numbers[at]), text)
            texts[path] = texts.get(path, "") + text
            if source == "loaded file":
                texts["lib.py"] += f"LOADED{at} = dict(text=[read({path!r})])\n"
            if source == "module":
                texts["lib.py"] += (
                    f"def lazy{at}():\n    import late{at}\n    return late{at}.number()\n"
                )
            texts["lib.py"] += re.sub(r"(?<=\S)@", str(at), way[0]).replace("VALUE", value)
        return {**texts, **{name: self.test_file(parts) for name, parts in self.files.items()}}

    def change(self):
        """Returns what it did, and whether the list alone must have each test that then fails."""
        dice, kind = self.dice, self.dice.randrange(8)
        file = dice.choice(list(self.files))
        part = dice.choice(list(self.files[file]))
        steps = self.files[file][part]
        if kind < 3:
            at = dice.randrange(len(self.numbers))
            self.numbers[at] += dice.randint(1, 6)
            return f"a new {self.sources[at]} for {at}", True
        if kind == 3 and steps:
            return f"{file} {part} loses {steps.pop(dice.randrange(len(steps)))}", False
        if kind == 4:
            del self.files[file]
            return f"{file} is deleted", False
        if kind == 5:
            name = dice.choice("ace")
            self.files[f"test_{name}.py"] = self.new_file(name, False)
            return f"test_{name}.py is new", False
        steps.insert(dice.randint(0, len(steps)), self.step(looks=False))
        return f"{file} {part} is now {steps}", False


def failures(said):
    return set(re.findall(r"^(?:FAILED \S*::|FAIL: |ERROR: )(test_\w+)", said, re.M))


class Trial:
    def __init__(self, folder, seed, runner):
        self.root, self.suite = folder / "project", Suite(seed, runner)
        packages = folder / "site-packages"
        for made in (self.root, packages):
            made.mkdir()
        (packages / "installed.py").write_text(INSTALLED)
        self.environment = {**os.environ, "PYTHONPATH": str(packages)}
        self.environment.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)
        flags = ["-q", "-rf", "--tb=line", "-pno:cacheprovider"] if runner == "pytest" else []
        self.command = [sys.executable, "-m", runner, *flags]

    def write(self):
        texts = self.suite.texts()
        shutil.rmtree(self.root / "__pycache__", ignore_errors=True)
        for path in self.root.glob("test_*.py"):
            if path.name not in texts:
                path.unlink()
        for name, text in texts.items():
            path = self.root / name
            if not path.exists() or path.read_text() != text:
                path.write_text(text)

    def run(self, *words):
        ran = subprocess.run(words, cwd=self.root, env=self.environment, capture_output=True)
        return ran.returncode, (ran.stdout + ran.stderr).decode()

    def record(self):
        self.write()
        learned = self.root / "learned"
        learned.touch()
        self.run(*self.command)
        self.suite.expected = dict(map(json.loads, learned.read_text().splitlines()))
        learned.unlink()
        self.write()
        status, said = self.run("rtrace", "run", "--strict", "--", *self.command)
        assert status == 0, said

    def try_change(self):
        """Returns a fault, if there is one, whether a test broke, and the share that was listed."""
        suite = self.suite
        kept = json.dumps([suite.numbers, suite.files])
        change, is_listed = suite.change()
        self.write()
        status, said = self.run(*self.command)
        failed = failures(said)
        listed = self.run("rtrace", "select")[1]
        listed = set(re.findall(r"Tests(?:\.|::)(test_\w+)$", listed, re.M))
        selected, more = self.run("rtrace", "select", "--", *self.command)
        fault = ""
        if is_listed and failed - listed:
            fault = f"the list lacks {sorted(failed - listed)}"
        elif is_listed and failed - failures(more):
            fault = f"{sorted(failed - failures(more))} do not fail in the selected run"
        elif bool(status) != bool(selected):
            fault = f"{sorted(failed)} fail in full, and the selected run ends with {selected}"
        suite.numbers, suite.files = json.loads(kept)
        return (
            fault and f"{change}: {fault}\n{more}",
            bool(status),
            len(listed) / len(suite.expected),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="of the first suite")
    parser.add_argument("--suites", type=int, default=100)
    parser.add_argument("--changes", type=int, default=20, help="to each suite")
    options = parser.parse_args()
    faults, results = 0, []
    for seed in range(options.seed, options.seed + options.suites):
        with tempfile.TemporaryDirectory() as folder:
            trial = Trial(Path(folder), seed, "unittest" if seed % 4 else "pytest")
            trial.record()
            for _ in range(options.changes):
                fault, *result = trial.try_change()
                results.append(result)
                if fault:
                    faults += 1
                    kept = shutil.copytree(folder, tempfile.mkdtemp(), dirs_exist_ok=True)
                    print(f"seed {seed}, kept in {kept}: {fault}", flush=True)
    broke, listed = (sum(column) for column in zip(*results))
    share = f"{listed / len(results):.0%}"
    print(f"{len(results)} changes, {broke} broke a test, {share} were listed, {faults} faults")
    return 1 if faults or not broke else 0


if __name__ == "__main__":
    sys.exit(main())
