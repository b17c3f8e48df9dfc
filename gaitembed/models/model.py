"""TEMPORARY, until the callers have moved to `Matcher` and `build`."""

from typing import TYPE_CHECKING, Any

from gaitembed.models.matcher import Described, Distance, Features, Matcher
from gaitembed.models.registry import build

__all__ = ["Described", "Distance", "Features", "Model"]


class _Shim(type):
    def __call__(cls, *arguments: Any) -> Any:
        return build(*arguments)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, Matcher)


if TYPE_CHECKING:
    Model = Any
else:

    class Model(metaclass=_Shim):
        pass
