import os
from collections.abc import Iterator

import pytest

# Once imported, ONNX Runtime would report its use to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(scope="session", autouse=True)
def own_kernel_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Keeps the tests, and the programs that they start, out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CINTER_CACHE_DIR", os.fspath(tmp_path_factory.mktemp("kernels")))
        yield
