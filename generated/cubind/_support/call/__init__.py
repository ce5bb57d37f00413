"""Tables, and the engine that runs them. Generated code's `call` is `parameters/api.py`."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..parameters.api import *  # noqa: F403
