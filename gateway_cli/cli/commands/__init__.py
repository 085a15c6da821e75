"""One module for each command or group, named after it. None imports another.

A module holds a function of the command's name, or for a group a Typer called `app`. It imports
operations and renderers inside its functions, so that help and completion load no gRPC.
"""
