"""InferenceSession, and the choice of its device."""

import copy
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy.typing as npt

from cinter import _native
from cinter._native import Error, ModelMetadata, NodeArg
from cinter._options import RunOptions, SessionOptions

Provider = str | tuple[str, Mapping[str, Any]]

_PROVIDER_OF = {
    "cuda": "CUDAExecutionProvider",
    "hip": "ROCMExecutionProvider",
    "cpu": "CPUExecutionProvider",
}


def get_available_providers() -> list[str]:
    """The providers whose device this machine has, GPUs first."""
    return [provider for device, provider in _PROVIDER_OF.items() if _native.has_device(device)]


def get_device() -> str:
    return "GPU" if len(get_available_providers()) > 1 else "CPU"


def _choose_device(
    providers: Sequence[Provider], provider_options: Sequence[Mapping[str, Any]]
) -> str:
    """The first provider's device that is present, or else the CPU."""
    device_of = {provider: device for device, provider in _PROVIDER_OF.items()}
    for i, provider in enumerate(providers):
        beside = provider_options[i] if i < len(provider_options) else {}
        name, options = (provider, beside) if isinstance(provider, str) else provider
        if name in device_of and _native.has_device(device_of[name]):
            if int(options.get("device_id", 0)) != 0:
                raise Error("device_id must be 0: choose the GPU with CUDA_VISIBLE_DEVICES")
            return device_of[name]
        warnings.warn(f"cinter cannot use {name} on this machine, and skips it", stacklevel=3)
    return "cpu"


@contextmanager
def _path_of(model: Path | bytes) -> Iterator[str]:
    """Gives bytes a file in memory, which lasts for as long as a session has it mapped."""
    if isinstance(model, Path):
        yield str(model)
        return
    with os.fdopen(os.memfd_create("model"), "wb") as file:
        file.write(model)
        file.flush()
        path = f"/proc/self/fd/{file.fileno()}"
        try:
            yield path
        except Error as error:
            raise Error(str(error).replace(path, "the model in memory")) from None


class InferenceSession:
    """A model, ready to run. The first call compiles it. Any number of threads may share it."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Opens an ONNX or Paddle model, or a program saved by `cinter compile`."""
        self._model = (
            path_or_bytes if isinstance(path_or_bytes, bytes) else Path(path_or_bytes).absolute()
        )
        self._options = copy.deepcopy(sess_options) if sess_options else SessionOptions()
        if isinstance(providers, str):
            providers = [providers]
        device = _choose_device(providers, provider_options or []) if providers else ""
        with _path_of(self._model) as path:
            self._session = _native.Session(
                path, device, self._options.intra_op_num_threads, self._options.arch
            )

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[npt.NDArray[Any]]:
        """Returns the named outputs, or all of them for None."""
        feed = input_feed if type(input_feed) is dict else dict(input_feed)
        return self._session.run(output_names, feed, run_options._stop if run_options else None)

    def prepare(self, input_feed: Mapping[str, Any]) -> None:
        """Compiles for such a call without running it."""
        self._session.prepare(dict(input_feed))

    @property
    def compilations(self) -> int:
        """How many variants have been compiled so far."""
        return self._session.compilations

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that every call must give."""
        return [arg for arg in self._session.inputs if not arg.has_default]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that a call may leave out."""
        return [arg for arg in self._session.inputs if arg.has_default]

    def get_outputs(self) -> list[NodeArg]:
        return self._session.outputs

    def get_modelmeta(self) -> ModelMetadata:
        return self._session.metadata

    def get_providers(self) -> list[str]:
        """The one provider that runs the whole model."""
        return [_PROVIDER_OF[self._session.device]]

    def get_session_options(self) -> SessionOptions:
        return copy.deepcopy(self._options)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self._model, self._options, self.get_providers())
