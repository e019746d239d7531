import pytest

from dolfinx_besov import Result


@pytest.fixture(autouse=True)
def _blank_reports(monkeypatch):
    """Drawing a report takes longer than these fits."""
    monkeypatch.setattr(Result, "report", lambda _, path: path.write_text("report"))
