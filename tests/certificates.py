"""A self-signed certificate for localhost, made as the deployment page says."""

import shutil
import subprocess

import pytest


def make(folder):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    certificate, key = folder / "cert.pem", folder / "key.pem"
    options = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj"
        " /CN=threadline -addext"
    )
    names = "subjectAltName=DNS:localhost,IP:127.0.0.1"
    command = ["openssl", *options.split(), names, "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key
