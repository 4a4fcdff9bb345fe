"""Train graph neural networks on PostgreSQL tables, through the gpugraph extension.

`Graph` needs only this package's dependencies. The loaders also need PyTorch and PyG, which
`pip install 'gpugraph[pyg]'` adds, so they are imported when they are first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpugraph.graph import Graph
from gpugraph.session import ServerWarning

if TYPE_CHECKING:
    from gpugraph.loaders import LinkNeighborLoader, NeighborLoader
else:

    def __getattr__(name: str) -> Any:
        if name not in ("NeighborLoader", "LinkNeighborLoader"):
            raise AttributeError(f"module 'gpugraph' has no attribute {name!r}")
        try:
            return getattr(import_module("gpugraph.loaders"), name)
        except ModuleNotFoundError as error:
            raise ImportError(f"{name} needs {error.name}: pip install 'gpugraph[pyg]'") from error


__all__ = ["Graph", "LinkNeighborLoader", "NeighborLoader", "ServerWarning"]
__version__ = "0.3.0"
