"""The manual's commands and code run, from an installed wheel, outside the checkout.

On each page, in order: a block whose first line is `# name.ext` is saved under that name, the `$`
lines of a `console` block are run, and a `python` block is run after the page's earlier ones.
"""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from scenarios import load
from scenarios.files.catalogue import bundled
from scenarios.files.document import Document

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
RUNNABLE = [
    page for page in PAGES if re.search("^```(console|python)", page.read_text("utf-8"), re.M)
]
NEEDS_EXTRA = {"environments.md": "stable_baselines3"}


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def program_of(page):
    """One script for the whole page, so that no block of Python runs twice."""
    lines = ["import pathlib as _pathlib, subprocess as _subprocess"]
    for language, body in BLOCK.findall(page.read_text("utf-8")):
        if named := re.match(r"# ([\w./-]+\.\w+)\n", body):
            lines.append(f"(_file := _pathlib.Path({named[1]!r})).parent.mkdir(exist_ok=True)")
            lines.append(f"_file.write_text({body[named.end() :]!r}, 'utf-8')")
        elif language == "python":
            lines.append(body)
        elif language == "console":
            for command in re.findall(r"^\$ (.*)", body.replace("\\\n", " "), re.MULTILINE):
                lines.append(f"_subprocess.run({command!r}, shell=True, check=True)")
    return "\n".join(lines)


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The environment of a user who has installed the wheel."""
    target = tmp_path_factory.mktemp("installed")
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, ROOT], check=True)
    folders = [target / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    return os.environ | {"PYTHONPATH": str(target), "PATH": os.pathsep.join(map(str, folders))}


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_a_page_runs(page, installed, tmp_path):
    if page.name in NEEDS_EXTRA:
        pytest.importorskip(NEEDS_EXTRA[page.name])

    (tmp_path / "page.py").write_text(program_of(page), encoding="utf-8")
    done = subprocess.run(
        "python page.py", shell=True, cwd=tmp_path, env=installed, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"


def test_the_wheel_is_what_runs_and_is_whole(installed, tmp_path):
    where = [sys.executable, "-c", "import scenarios; print(scenarios.__file__)"]
    found = subprocess.check_output(where, cwd=tmp_path, env=installed, text=True)
    target = Path(installed["PYTHONPATH"])
    assert Path(found.strip()).is_relative_to(target)
    for package in ("abm", "learning", "mechanisms", "scenarios"):
        files = [p for p in (ROOT / package).rglob("*.*") if "__pycache__" not in p.parts]
        assert ROOT / package / "py.typed" in files
        assert [p for p in files if not (target / p.relative_to(ROOT)).exists()] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    listed = prose(PAGES[0]).partition("## Manual")[2]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in listed] == []


def test_the_generated_files_are_current():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["generated"]().items():
        assert path.read_text("utf-8") == text, "run python docs/generate.py"


def test_the_schema_accepts_scenarios_and_catches_slips():
    schema = json.loads((ROOT / "scenarios/scenario.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    for name, path in bundled().items():
        validator.validate(Document.read(path).data)
        validator.validate(load(name).model_dump(mode="json"))
    typed = Document.read(bundled()["semts"]).data
    assert validator.is_valid(typed | {"mechanism": {"kind": "mine.py:Mine", "anything": 1}})
    assert validator.is_valid(typed | {"audit": {"exploits": "false-reports"}})
    for slip in ({"round": 3}, {"rounds": 0}, {"mechanism": {"kind": "fl-imp", "targte": 1}}):
        assert not validator.is_valid(typed | slip)
