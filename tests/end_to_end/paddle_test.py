"""Models that Paddle exports, against Paddle's own results."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cinter
import numpy as np
import paddle
import pytest
from harness import cinter as command
from harness import save_feeds
from paddle import nn
from paddle.nn import functional

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


def conv_block(inputs, outputs, activation, size=3, **options):
    conv = nn.Conv2D(inputs, outputs, size, padding=size // 2, bias_attr=False, **options)
    return nn.Sequential(conv, nn.BatchNorm2D(outputs), activation())


class Detector(nn.Layer):
    """As PaddleOCR's: a backbone with squeeze and excitation, a pyramid, and a head that grows."""

    def __init__(self):
        super().__init__()
        self.stem = conv_block(3, 8, nn.Hardswish, stride=2)
        self.down = conv_block(8, 8, nn.ReLU6, size=5, stride=2, groups=8)
        self.excite = nn.Sequential(nn.AdaptiveAvgPool2D(1), nn.Conv2D(8, 8, 1))
        self.head = nn.Sequential(
            conv_block(16, 4, nn.ReLU), nn.Conv2DTranspose(4, 1, 2, stride=2), nn.Sigmoid()
        )

    def forward(self, x):
        fine = self.stem(x)
        coarse = self.down(fine)
        coarse = coarse * functional.hardsigmoid(self.excite(coarse), slope=0.2, offset=0.5)
        up = functional.upsample(coarse, scale_factor=2, mode="nearest", align_mode=1)
        return self.head(paddle.concat([fine + up, up], axis=1))


class Attention(nn.Layer):
    def __init__(self):
        super().__init__()
        self.norm, self.qkv, self.drop = nn.LayerNorm(8), nn.Linear(8, 24), nn.Dropout(0.1)

    def forward(self, x):
        qkv = self.qkv(self.norm(x)).reshape((0, -1, 3, 2, 4)).transpose((2, 0, 3, 1, 4))
        weights = functional.softmax((qkv[0] * 0.5).matmul(qkv[1].transpose((0, 1, 3, 2))))
        return x + self.drop(weights).matmul(qkv[2]).transpose((0, 2, 1, 3)).reshape((0, -1, 8))


class Recognizer(nn.Layer):
    """As PaddleOCR's, with both of its necks: attention and recurrent cells."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            conv_block(3, 8, nn.Swish, stride=(2, 1)),
            nn.MaxPool2D(2, 1, "SAME", ceil_mode=True),
            nn.AvgPool2D((3, 2)),
        )
        self.attention = Attention()
        self.lstm = nn.LSTM(8, 6, num_layers=2, direction="bidirectional")
        self.gru, self.letters = nn.GRU(12, 5), nn.Linear(5, 11)

    def forward(self, x):
        x = self.stem(x)
        y = self.attention(x.flatten(2).transpose((0, 2, 1)))
        x = y.reshape([0, 1, x.shape[3], 8]).transpose((0, 3, 1, 2)).squeeze(2).transpose((0, 2, 1))
        return functional.softmax(self.letters(self.gru(self.lstm(x)[0])[0]), axis=2)


class Classifier(nn.Layer):
    """As PaddleClas's vision transformers. Its many layers try the order of the weights' names."""

    def __init__(self):
        super().__init__()
        self.patches, self.attention = nn.Conv2D(3, 8, 4, stride=4), Attention()
        self.token = self.create_parameter((1, 1, 8))
        self.head = nn.Sequential(*(nn.Linear(8, 8) for _ in range(11)), nn.GELU())

    def forward(self, x):
        patches = self.patches(x).flatten(2).transpose((0, 2, 1))
        tokens = paddle.concat([self.token.expand((x.shape[0], -1, -1)), patches], axis=1)
        features = self.attention(tokens)[:, 0]
        return self.head(
            functional.dropout(features, 0.2, training=False, mode="downscale_in_infer")
        )


class TableHead(nn.Layer):
    """As PaddleOCR's: a cell that attends to the features, until each row has given its end."""

    def __init__(self):
        super().__init__()
        self.query, self.score = nn.Linear(5, 4), nn.Linear(4, 1)
        self.cell, self.tokens = nn.GRUCell(4 + 6, 5), nn.Linear(5, 6)

    def forward(self, x):
        batch = x.shape[0]
        hidden, token = paddle.zeros((batch, 5)), paddle.zeros([batch], "int32")
        scores, tokens = paddle.zeros((batch, 9, 6)), paddle.full((batch, 9), -1, "int64")
        length = paddle.zeros([], "int64")
        for i in range(paddle.to_tensor(9)):
            energy = self.score(paddle.tanh(x + self.query(hidden).unsqueeze(1)))
            seen = (functional.softmax(energy, axis=1).transpose((0, 2, 1)) @ x).squeeze(1)
            step, hidden = self.cell(paddle.concat([seen, functional.one_hot(token, 6)], 1), hidden)
            score = paddle.sin(self.tokens(step) * 9)
            token = score.argmax(axis=1, dtype="int32")
            scores[:, i, :] = score
            tokens[:, i] = token.astype("int64")
            length = i + 1
            if (tokens == 2).any(-1).all():
                break
        return functional.softmax(scores[:, :length]), tokens


class Function(nn.Layer):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.filters = self.create_parameter((4, 2, 3, 2))
        self.gain = self.create_parameter((4,))

    def forward(self, x):
        return self.function(x, self.filters, self.gain)


def windows(x, filters, _):
    last = x.transpose((0, 2, 3, 1))
    return [
        functional.conv2d(x, filters, padding=[1, 0, 2, 1], dilation=(2, 1), groups=2),
        functional.conv2d(x, filters, padding="SAME", stride=2, dilation=2, groups=2),
        functional.conv2d(last, filters, padding="VALID", groups=2, data_format="NHWC"),
        functional.conv2d_transpose(x, filters, stride=2, padding=1, output_padding=1, groups=2),
        functional.conv2d_transpose(x, filters, stride=2, groups=4),
        functional.max_pool2d(x, 3, 2, 1, ceil_mode=True),
        functional.avg_pool2d(x, 2, 2, ceil_mode=True),
        functional.avg_pool2d(x, 3, 2, 1, ceil_mode=True, exclusive=False),
        functional.avg_pool2d(last, 3, 2, "SAME", data_format="NHWC"),
        functional.avg_pool2d(x, (9, 2)),
        functional.adaptive_avg_pool2d(x, (3, 4)),
        functional.pixel_shuffle(x, 2),
        functional.pad(x, [1, 0, 2, 1], mode="reflect"),
        functional.pad(x, [0, 0, 1, 0, 0, 2, 1, 1], value=1.5),
    ]


def resizes(x, *_):
    forms = [("nearest", False, 0), ("bilinear", False, 0), ("bilinear", False, 1)]
    forms += [("bilinear", True, 0), ("bicubic", False, 0)]
    targets = [{"scale_factor": 1.5}, {"size": [x.shape[3] + 1, 5]}]
    return [
        functional.interpolate(x, mode=mode, align_corners=corners, align_mode=align, **target)
        for mode, corners, align in forms
        for target in targets
    ] + [
        functional.interpolate(x, size=[1, 3], mode="bilinear"),
        functional.interpolate(x, scale_factor=1.09, mode="bilinear"),
        functional.grid_sample(x, x[:, :2].transpose((0, 2, 3, 1))),
    ]


def arithmetic(x, _, gain):
    whole = (x * 9).astype("int64")
    three = paddle.full([], -3, "int64")
    unary = ["relu6", "mish", "silu", "softplus", "leaky_relu", "elu", "log_softmax", "normalize"]
    return [
        *(getattr(functional, name)(x * 3) for name in unary),
        functional.gelu(x, approximate=True) + functional.prelu(x, gain),
        functional.group_norm(x, 2, weight=gain) + functional.instance_norm(x, bias=gain),
        paddle.scale(x, 2.0, 0.5, bias_after_scale=False).clip(-1, 2) ** 3 + x.abs().rsqrt(),
        paddle.where((x > 0) & (x != 1), x % -0.75, paddle.full_like(x, -np.inf)),
        whole // three + whole % three,
        x.sum((1, -1))
        + x.mean()
        + x.max(1, keepdim=True).min((1, 3))
        + x[:, :, :, :2].prod((1, 3)),
        (x > 0).sum(1) + (x > 0).all(1).astype("int64") + x.argmax(1),
        x.masked_fill((x > 0) * (x < 1) + (x < -1).logical_xor(x < -2), 3.0),
        x.cumsum(2),
        *x.topk(2, axis=1),
        paddle.einsum("bchw,bdhw->bcd", x, x),
        paddle.matmul(x, x, transpose_x=True),
    ]


def renamed(x, *_):
    unary = ["ceil", "cos", "erf", "exp", "floor", "reciprocal", "sign", "sin", "square", "tanh"]
    binary = ["greater_equal", "less_equal", "less_than", "logical_and", "logical_or", "minimum"]
    zeros = x.floor()
    return [
        paddle.stack([getattr(x, name)() for name in unary]),
        paddle.stack([getattr(zeros, name)(zeros.flip(1)).astype("float32") for name in binary]),
        paddle.stack(
            [x.log().isnan(), (1 / zeros).isinf(), zeros.logical_not(), ~(x > 0) | (x < -1)]
        ),
        paddle.pow(x.abs().sqrt(), 1.5)
        + x[:, :1].expand_as(x).triu()
        + x // 0.3
        + paddle.assign(x),
        (x > 2).any(2).astype("int64") + x.argmin(2) + x.numel(),
        paddle.take_along_axis(x, x.argmax(1, keepdim=True), 1, broadcast=False),
        paddle.gather_nd(x, paddle.to_tensor([[0, 3], [0, 1]])),
        paddle.bmm(paddle.unstack(x, 1)[2], x[:, 0].transpose((0, 2, 1))),
    ]


def moves(x, filters, _):
    ids = paddle.to_tensor([3, 0, 1])
    changed = x * 2
    changed[:, 1:3, -2:] = 5
    changed[:, 0, ::2] = x[:, 1, ::2]
    return [
        changed,
        x[:, ::-1, 1::2, -2:0:-2],
        x[:, :, -9::-1],
        x.sum().squeeze(0),
        x[:, -1, None, :, 1:-1].squeeze((1, 2)).unsqueeze((0, 2)),
        *x.split([1, -1], axis=1),
        paddle.stack(x.chunk(2, axis=1), axis=-1),
        paddle.add_n(x.unbind(1)),
        x.roll((1, -2), (2, 3)).flip(1).tile((2, 1)).tril(1),
        x.gather(ids, axis=1) + x.index_select(ids, 1),
        functional.embedding(ids, filters.flatten(1), padding_idx=0),
        paddle.arange(x.shape[3], dtype="float32") + paddle.ones([x.shape[2], 1]),
        x + 1 if x.shape[2] > 8 else x * 3,
    ]


def loops(x, *_):
    rows, state = [], x[:, :, 0]
    for i in range(x.shape[2]):
        state = state * 0.5 + x[:, :, i]
        rows.append(state)
        if i % 3 == 0:
            rows.append(-state)

    # The first grows like a decoder's text, in a loop within a loop. In one call no round runs.
    text, count = x[:, 0, 0, :1], paddle.zeros([1], "int64")
    while count < x.shape[0] - 1:
        while text.abs().sum() < 20:
            text = paddle.concat([text, text[:, -1:] * 1.5], axis=1)
        count = paddle.increment(count)

    changed = x * 2
    if (x > 0).sum() % 2 == 0:
        changed[0] = 1
    return [paddle.stack(rows, 1), paddle.concat(rows, 2), rows[-1], text, count, changed]


@dataclass
class Case:
    make: Callable[[], nn.Layer]
    declared: list[int | None]
    shapes: list[tuple[int, ...]]

    def export(self, folder: Path) -> nn.Layer:
        paddle.seed(1)
        layer = self.make()
        layer.eval()
        for parameter in layer.parameters():  # So that no two are alike.
            parameter.set_value(parameter + paddle.rand(parameter.shape) * 0.2)
        spec = paddle.static.InputSpec(self.declared, "float32", "image")
        paddle.jit.save(layer, str(folder / "inference"), [spec])
        return layer


CASES = {
    "detector": Case(Detector, [None, 3, None, None], [(2, 3, 32, 64), (3, 3, 96, 32)]),
    "recognizer": Case(Recognizer, [None, 3, 6, None], [(2, 3, 6, 20), (1, 3, 6, 47)]),
    "classifier": Case(Classifier, [None, 3, 16, 16], [(2, 3, 16, 16), (5, 3, 16, 16)]),
    "table": Case(TableHead, [None, None, 4], [(1, 7, 4), (2, 5, 4), (9, 3, 4)]),
    **{
        function.__name__: Case(
            lambda function=function: Function(function),
            [None, 4, None, None],
            [(2, 4, 7, 10), (1, 4, 12, 9)],
        )
        for function in (windows, resizes, arithmetic, renamed, moves, loops)
    },
}


@pytest.mark.parametrize("name", CASES)
def test_matches_paddle(name, tmp_path):
    layer = CASES[name].export(tmp_path)
    session = cinter.InferenceSession(tmp_path / "inference.json")
    for shape in CASES[name].shapes:
        image = np.random.default_rng(0).standard_normal(shape, np.float32)
        expected = paddle.utils.flatten(layer(paddle.to_tensor(image)))
        for i, pair in enumerate(zip(session.run(None, {"image": image}), expected, strict=True)):
            np.testing.assert_allclose(
                pair[0], pair[1].numpy(), rtol=1e-4, atol=2e-5, strict=True, err_msg=f"output {i}"
            )


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector")
    CASES["detector"].export(folder)
    return folder


@pytest.fixture
def folder(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "model")


@pytest.mark.parametrize("file", ["", "inference.json", "inference.pdiparams"])
def test_opens_by_folder_or_either_file(folder, file, tmp_path):
    feeds = save_feeds(tmp_path, {"image": np.ones((1, 3, 8, 12), np.float32)})
    assert "float32[?, 3, ?, ?]" in command("check", folder / file)
    assert "float32[1, 1, 8, 12]" in command("run", folder / file, *feeds)


def test_python_opens_the_folder(folder):
    session = cinter.InferenceSession(folder)
    assert [port.name for port in session.get_inputs()] == ["image"]
    assert session.get_modelmeta().custom_metadata_map == {}


def test_paddle_2_model_is_told_how_to_convert(folder):
    (folder / "inference.json").rename(folder / "inference.pdmodel")
    for path in (folder, folder / "inference.pdmodel"):
        assert "paddle2onnx --model_dir" in command("check", path, status=1)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("inference.json", lambda data: data[:-9], "cut off"),
        ("inference.json", lambda _: b'{"labels": []}', "no Paddle program"),
        ("inference.json", lambda data: data.replace(b"1.relu6", b"1.new"), "operator pd_op.new"),
        ("inference.json", lambda data: data.replace(b"8,3,3,3", b"3,8,3,3"), "program takes"),
        ("inference.pdiparams", lambda data: data[:-1], "cut off"),
        ("inference.pdiparams", lambda data: data + b"\0", "holds more than"),
    ],
)
def test_faulty_file_is_named(folder, file, change, message):
    (folder / file).write_bytes(change((folder / file).read_bytes()))
    with pytest.raises(cinter.Error, match=f"(?s)inference.*{message}"):
        cinter.InferenceSession(folder / "inference.json")
