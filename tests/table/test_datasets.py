import functools
import hashlib
import http.server
import os
import threading

import pytest

import jaxprop as jp
from jaxprop.datasets import download


def test_downloads_are_checked_and_cached(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_bytes(b"x\n1\n")
    server = http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/a.csv"
    manifest = {
        "a.csv": {"url": url, "sha256": hashlib.sha256(b"x\n1\n").hexdigest()},
        "b.csv": {"url": url, "sha256": "0" * 64},
    }
    monkeypatch.setattr(download, "_manifest", lambda: manifest)
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.delenv("JAXPROP_DATA_DIR", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    try:
        download.fetch("a.csv")
        with pytest.raises(jp.JaxpropError, match="checksum"):
            download.fetch("b.csv")
    finally:
        server.shutdown()
        server.server_close()
    assert download.fetch("a.csv").read_bytes() == b"x\n1\n"
    monkeypatch.setenv("JAXPROP_DATA_DIR", str(tmp_path))
    (tmp_path / "a.csv").write_bytes(b"changed")
    with pytest.raises(jp.JaxpropError, match="checksum"):
        download.fetch("a.csv")


@pytest.mark.skipif("JAXPROP_DATA_DIR" not in os.environ, reason="needs the public data sets")
def test_the_public_sets_have_their_published_sizes():
    sizes = {
        "esol": 1128,
        "photoswitch": 392,
        "HSolP": 1368,
        "Tc": 768,
        "lennard-jones": 506,
        "ionic": 10_957,
        "ionic-window": 7356,
        "ionic-paper-sized": 723,
    }
    assert {name: len(jp.datasets.load(name).table) for name in sizes} == sizes
    assert "smiles" not in jp.datasets.load("Tc").table and jp.datasets.load("Vc").counts.shape == (773, 424)
