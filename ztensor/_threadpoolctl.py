"""Lets threadpoolctl see and limit the pool. It knows only the libraries that register with it."""

from threadpoolctl import LibController, register

from . import _ztensor


class Controller(LibController):  # type: ignore[misc]
    user_api = internal_api = "ztensor"
    filename_prefixes = ("_ztensor.",)

    def get_num_threads(self) -> int:
        return _ztensor.get_num_threads()

    def set_num_threads(self, num_threads: int) -> None:
        # A limit that is meant for every library must not fail in this one.
        _ztensor.set_num_threads(max(1, min(num_threads, _ztensor.max_threads)))

    def get_version(self) -> str:
        return _ztensor.version


register(Controller)
