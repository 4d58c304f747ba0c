import pytest
from driver import BUILD, ROOT
from grown import Build, build_grown
from headers import RELEASES


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture(scope="session", params=["today", "grown"])
def build(request, tmp_path_factory):
    if request.param == "today":
        return Build(BUILD, ROOT / "include")
    return build_grown(tmp_path_factory.mktemp("grown"))
