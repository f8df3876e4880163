import subprocess
import sys

import pytest

from ipm.core.provider import ProviderConfig, SetupFault
from ipm.models.providers.registry import open_provider


@pytest.mark.parametrize(
    ("name", "fix"),
    [("gpt-x", "one of openai, anthropic"), ("", "provider/name"), ("openai", "openai/NAME"), ("hf/ ", "hf/NAME")],
)
def test_a_malformed_name_is_explained(name, fix):
    with pytest.raises(SetupFault, match=fix):
        open_provider(name, ProviderConfig(""))


def test_a_url_is_not_silently_ignored(server):
    with pytest.raises(SetupFault, match="drop --base-url"):
        open_provider("hf/org/model", ProviderConfig("", server.url))


def test_a_package_adds_a_provider_through_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "acme_models.py").write_text("def make(config):\n    return config.name\n")
    info = tmp_path / "acme-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[ipm.providers]\nacme = acme_models:make\nbroken = acme_gone:make\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert open_provider("acme/big/v2", ProviderConfig("")) == "big/v2"
    with pytest.raises(SetupFault, match=r"broken .* failed to load"):
        open_provider("broken/x", ProviderConfig(""))
    with pytest.raises(SetupFault, match="acme, broken"):
        open_provider("acne/x", ProviderConfig(""))


def test_nothing_heavy_loads_until_it_is_named():
    modules = "ipm.models.providers.registry, ipm.models.meters.prices, ipm.models.meters.energy"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"openai", "anthropic", "aiohttp", "torch", "genai_prices", "pynvml"}
