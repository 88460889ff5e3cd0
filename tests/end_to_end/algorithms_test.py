"""Operators whose method changes with their sizes, against NumPy on each side of each change."""

import cinter
import numpy as np
import onnxruntime
import pytest
from harness import model_of

RANDOM = np.random.default_rng(1)


def awkward_values(dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    """With ties, and with the ends of the type's range."""
    if np.issubdtype(dtype, np.floating):
        usual, rare = RANDOM.standard_normal(shape).round(2), [np.nan, np.inf, -np.inf, 0.0, -0.0]
    else:
        limits = np.iinfo(dtype)
        usual, rare = (
            RANDOM.integers(limits.min, limits.max, shape, dtype),
            [limits.min, limits.max],
        )
    is_rare = RANDOM.random(shape) < 0.02
    return np.where(is_rare, RANDOM.choice(np.array(rare, dtype), shape), usual.astype(dtype))


@pytest.mark.parametrize(
    ("dtype", "largest"),
    [("float32", 1), ("float32", 0), ("float64", 1), ("float16", 0), ("int64", 0), ("uint8", 1)],
)
def test_top_k_is_the_start_of_a_stable_sort(dtype: str, largest: int) -> None:
    name = {"float32": "float", "float64": "double"}.get(dtype, dtype)
    model = model_of(f"""g ({name}[?,?] x, float[?] some) => ({name}[] y, int64[] at) {{
        k = Shape (some)
        y, at = TopK <largest = {largest}> (x, k) }}""")
    session = cinter.InferenceSession(model)
    for size, count in [(2, 2), (17, 3), (128, 128), (129, 129), (700, 5), (700, 90), (3000, 700)]:
        x = awkward_values(dtype, (4, size))
        x[1], x[2] = np.sort(x[1]), x[2, 0]
        ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
        expected = np.argsort(-ranks if largest else ranks, kind="stable")[:, :count]
        y, at = session.run(None, {"x": x, "some": np.zeros(count, np.float32)})
        np.testing.assert_array_equal(at, expected)
        np.testing.assert_array_equal(y, np.take_along_axis(x, expected, 1))
    assert session.compilations == 1


def transform(size: object, parts: int, attributes: str) -> cinter.InferenceSession:
    return cinter.InferenceSession(
        model_of(f"g (float[3,{size},{parts}] x) => (float[] y) {{ y = DFT {attributes} (x) }}")
    )


def assert_transforms(session: cinter.InferenceSession, size: int, parts: int, reference) -> None:
    x = RANDOM.standard_normal((3, size, parts), np.float32)
    (y,) = session.run(None, {"x": x})
    expected = reference(x.astype(float) @ np.array([1, 1j][:parts]))
    actual = y @ np.array([1, 1j][: y.shape[-1]])
    assert np.linalg.norm(actual - expected) < 2e-6 * np.linalg.norm(expected)


@pytest.mark.parametrize("size", [512, 513, 521, 2 * 523, 67 * 71, 65536])
def test_fourier_transform_of_any_length(size: int) -> None:
    assert_transforms(transform(size, 2, ""), size, 2, np.fft.fft)


def test_fourier_transform_in_each_form() -> None:
    assert_transforms(transform(1000, 2, "<inverse = 1>"), 1000, 2, np.fft.ifft)
    assert_transforms(transform(1000, 1, "<onesided = 1>"), 1000, 1, np.fft.rfft)
    assert_transforms(transform(601, 2, "<inverse = 1, onesided = 1>"), 601, 2, np.fft.irfft)


def test_fourier_transform_of_a_length_that_varies() -> None:
    session = transform("n", 1, "")
    for size in (7, 64, 300, 65, 512):
        assert_transforms(session, size, 1, np.fft.fft)
    assert session.compilations == 2


def test_sizes_that_pass_through_floats_compile_once() -> None:
    """As a detector scales a picture until its shorter side has 40 pixels."""
    model = model_of("""g (float[1,2,h,w] x) => (float[] y, float[] z)
        <float side = {40}, float[2] ones = {1, 1}, int64[2] leading = {1, 2}> {
        sides = Shape <start = 2> (x)
        real_sides = Cast <to = 1> (sides)
        shorter = ReduceMin (real_sides)
        scale = Div (side, shorter)
        scaled = Mul (real_sides, scale)
        new_sides = Cast <to = 7> (scaled)
        sizes = Concat <axis = 0> (leading, new_sides)
        y = Resize <mode = "linear"> (x, "", "", sizes)
        scales = Concat <axis = 0> (ones, scale, scale)
        resized = Resize <mode = "linear"> (x, "", scales)
        z = Add (y, resized) }""")
    session, reference = cinter.InferenceSession(model), onnxruntime.InferenceSession(model)
    for height, width in RANDOM.integers(3, 99, (40, 2)):
        feed = {"x": RANDOM.standard_normal((1, 2, height, width), np.float32)}
        for actual, expected in zip(
            session.run(None, feed), reference.run(None, feed), strict=True
        ):
            np.testing.assert_allclose(actual, expected, atol=1e-4, strict=True)
    assert session.compilations == 1
