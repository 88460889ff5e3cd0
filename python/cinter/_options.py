"""ONNX Runtime's options. Most steer parts that cinter does not have, and are only accepted."""

from dataclasses import dataclass, field
from enum import IntEnum

from cinter._native import StopFlag


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass(slots=True)
class RunOptions:
    """Only `terminate` has an effect."""

    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _stop: StopFlag = field(default_factory=StopFlag, init=False, repr=False, compare=False)

    @property
    def terminate(self) -> bool:
        """While it is true, calls with these options raise Cancelled, those in flight too."""
        return self._stop.is_set

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._stop.is_set = bool(value)


@dataclass(slots=True)
class SessionOptions:
    intra_op_num_threads: int = 0
    """The most threads that one call uses, or 0 for all that the process may use."""
    arch: str = "host"
    """The instructions that kernels may use, such as "x86-64-v3"."""

    # The rest have no effect.
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _entries: dict[str, str] = field(default_factory=dict, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]


def set_default_logger_severity(severity: int) -> None:
    """Has no effect, since cinter logs nothing."""
