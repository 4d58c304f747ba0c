"""What a source's request carries, whom it trusts, and where it does not go."""

import ssl
import subprocess

import pytest
from daemon import eventually, paced, replace, source
from sources import await_failure, expect_missing, scraped, website

# As long as one from Kubernetes.
SECRET = "s3cret." * 200
WITH_TOKEN = 'token_file = "bearer";'
KINDS = pytest.mark.parametrize("kind", ["probe", "prometheus"])


def asking(kind, site, keys):
    return paced(
        scraped(site, keys) if kind == "prometheus" else source(f'probe = "{site.url}"; {keys}')
    )


def everything_shown(daemon):
    pages = [daemon.call(op, name="m") for op in ("status", "history")]
    return f"{pages} {daemon.log()} {daemon.metrics()} {daemon.command('check').stdout}"


@KINDS
@pytest.mark.parametrize("status", [301, 302, 307])
def test_a_redirect_is_missing_and_is_not_followed(serve, site, tmp_path, kind, status):
    replace(tmp_path / "bearer", SECRET)
    with website() as elsewhere:
        site.answer = lambda: (status, "lag 0", ("Location", f"{elsewhere.url}?key={SECRET}"))
        daemon = serve(asking(kind, site, WITH_TOKEN))
        expect_missing(daemon, f"HTTP {status}; a redirect is not followed")
        assert elsewhere.authorizations == []
    assert "s3cret" not in everything_shown(daemon)


@KINDS
def test_the_token_is_read_for_each_request(serve, site, tmp_path, kind):
    def answer():
        return 200 if site.authorizations[-1] == f"Bearer {SECRET}" else 401, "lag 3"

    site.answer = answer
    daemon = serve(asking(kind, site, WITH_TOKEN))
    expect_missing(daemon, "cannot open bearer")
    for text in ("\n", "s3cret\r\nHeader: s3cret"):
        replace(tmp_path / "bearer", text)
        daemon.await_ticks()
        expect_missing(daemon, "bearer must hold one token")
    assert site.authorizations == []
    replace(tmp_path / "bearer", "s3cret")
    expect_missing(daemon, "HTTP 401; the token was refused")
    replace(tmp_path / "bearer", SECRET + "\r\n")
    eventually(lambda: daemon.monitor()["signal"])
    assert "s3cret" not in everything_shown(daemon)


def test_a_token_that_the_page_echoes_is_not_shown(serve, site, tmp_path):
    replace(tmp_path / "bearer", SECRET)
    site.answer = lambda: (200, f'lag{{caller="{site.authorizations[-1]}"}} NaN')
    daemon = serve(paced(scraped(site, WITH_TOKEN)))
    expect_missing(daemon, 'lag{caller="Bearer ***')
    assert "s3cret" not in everything_shown(daemon)


def certificate(folder, name, address):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = f"-keyout {name}.key -out {name}.pem -addext subjectAltName=IP:{address}"
    subprocess.run(f"{command} {files}".split(), cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / f"{name}.pem", folder / f"{name}.key")
    return tls


@KINDS
def test_only_a_server_that_the_ca_vouches_for_gets_the_token(serve, tmp_path, kind):
    replace(tmp_path / "bearer", SECRET)
    with (
        website(tls=certificate(tmp_path, "right", "127.0.0.1")) as right,
        website(tls=certificate(tmp_path, "misnamed", "127.0.0.2")) as misnamed,
    ):
        daemon = serve(asking(kind, right, WITH_TOKEN))
        expect_missing(daemon, "not signed by a CA that this system trusts")
        for site, ca_file, cause in [
            (right, "misnamed.pem", "not signed by misnamed.pem"),
            (right, "absent.pem", "cannot read certificates in PEM from absent.pem"),
            (misnamed, "misnamed.pem", "names another host"),
        ]:
            daemon.reload(asking(kind, site, f'{WITH_TOKEN} ca_file = "{ca_file}";'))
            await_failure(daemon, cause)
        assert right.authorizations + misnamed.authorizations == []

        daemon.reload(asking(kind, right, f'{WITH_TOKEN} ca_file = "right.pem";'))
        eventually(lambda: daemon.monitor()["signal"])
        assert set(right.authorizations) == {f"Bearer {SECRET}"}
