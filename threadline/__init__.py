"""The library that threadline's services share.

Internal, except for the stubs in `threadline.v1`.
"""

__version__ = "0.2.0"
__all__ = ["__version__"]

# The version of the JSON export, which one package writes and another reads.
EXPORT_VERSION = 1
