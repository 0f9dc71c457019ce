import os
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = {
    page.name: re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL) for page in (ROOT / "docs").glob("*.md")
}
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("page", sorted(name for name, blocks in PAGES.items() if blocks))
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    exec(compile("\n".join(PAGES[page]), page, "exec"), names)
    assert "jp" in names


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_the_notebooks_run_and_draw(path, tmp_path, monkeypatch):
    import nbclient
    import nbformat

    if path.stem != "quick-start" and "JAXPROP_DATA_DIR" not in os.environ:
        pytest.skip("needs the public data sets")
    monkeypatch.setenv("JAXPROP_QUICK", "1")
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(path, 4)
    nbclient.execute(notebook, cwd=tmp_path)
    assert any("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ()))
