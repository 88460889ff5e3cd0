"""What is installed works from a folder outside the checkout."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import BIN, ROOT, execute

CLASSIFIER = ROOT / "examples/classifier.onnx"

PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(app CXX)
find_package(cinter 0.1 REQUIRED)
add_executable(app run_model.cc)
target_link_libraries(app PRIVATE cinter::cinter)
add_executable(small_app run_model.cc)
target_link_libraries(small_app PRIVATE cinter::runtime)
"""

PYTHON_PROGRAM = """
import sys
from pathlib import Path

sys.path.insert(0, sys.argv[1])
import cinter

print(cinter.InferenceSession(sys.argv[2]).run(None, {"features": [[0.5] * 16]})[0].shape)
print(Path("/proc/self/maps").read_text())
"""


def install(prefix: Path, *options: str) -> None:
    execute("cmake", "--install", BIN.parent, "--prefix", prefix, *options)


def test_project_finds_and_uses_both_libraries(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    install(tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    assert "median" in execute(prefix / "bin/cinter", "bench", CLASSIFIER, "--seconds=0")

    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    shutil.copy(ROOT / "examples/run_model.cc", tmp_path)
    execute("cmake", "-GNinja", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    execute("cmake", "--build", tmp_path)
    monkeypatch.chdir(ROOT)
    assert execute(tmp_path / "app") == execute(BIN / "run_model")

    saved = tmp_path / "classifier.cinter"
    execute(prefix / "bin/cinter", "compile", CLASSIFIER, f"--output={saved}")
    assert execute(tmp_path / "small_app", saved) == execute(BIN / "run_model")
    assert "has no compiler" in execute(tmp_path / "small_app", CLASSIFIER, status=1)
    assert not re.search(r"libcinter\.so|LLVM", execute("ldd", tmp_path / "small_app"))
    assert (prefix / "lib/libcinter-runtime.so").stat().st_size < 5_000_000


@pytest.mark.parametrize("file", ["libcinter.so", "libcinter-runtime.so"])
def test_library_shows_only_its_own_symbols(file: str) -> None:
    library = BIN.parent / "packaging" / file
    symbols = execute("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    assert symbols
    assert [name for name in symbols if not re.match(r"_Z[A-Z]+6cinter", name)] == []


def test_wheel_brings_its_libraries(tmp_path: Path) -> None:
    install(tmp_path, "--component", "wheel")
    shutil.copytree(ROOT / "python/cinter", tmp_path / "cinter", dirs_exist_ok=True)

    in_python = execute(sys.executable, "-c", PYTHON_PROGRAM, tmp_path, CLASSIFIER)
    assert in_python.startswith("(1, ")
    for loaded in in_python, execute("ldd", tmp_path / "cinter/bin/cinter"):
        paths = re.findall(r"/\S*lib(?:cinter|absl|glog|gflags|unwind)\S*", loaded)
        assert {Path(path).parent.resolve() for path in paths} == {tmp_path / "cinter/lib"}
