import re

from embedding_lib.settings.schema import Settings, flatten
from embedding_lib.settings.sections import TableSettings
from tests.support import ROOT


def test_the_settings_page_lists_every_setting_and_no_other():
    listed = set(re.findall(r"`(seed|backend|\w+\.[a-z_]+)`", (ROOT / "docs/settings.md").read_text()))
    as_for_input = {
        f"{section}.{name}"
        for section in ("nodes", "labels", "features", "text")
        for name in TableSettings.model_fields
    }
    assert listed | as_for_input == flatten(Settings().model_dump()).keys()


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "edges.csv").write_text("alice,bob\nbob,carol\n")
    names = {}
    for page in ("usage", "results"):
        exec(re.search(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)[1], names)
    assert names["vectors"].shape == (3, 64)
    assert "'id': 'carol'" in capsys.readouterr().out


def test_every_link_leads_to_a_page_and_a_heading():
    broken = []
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for name, heading in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
            target = page.parent / name if name else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if heading else []
            anchors = {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}
            if not target.exists() or heading not in {"", *anchors}:
                broken.append(f"{page.name}: {name}#{heading}")
    assert not broken
