"""The REST API. Its handlers are thin: the rules that they share with `web` are in the packages below.

Each module exposes a ninja `router` with full paths, which `urls` mounts. Each handler has `@needs(Role.X)`
from `guard` under its route decorator, and each query goes through `access.scope.scoped`. Request bodies
extend `schemas.Body`, and lists are `listing.page(request, rows, order)`. A handler just raises
`Refusal`, `PermissionDenied` or `Http404`, and `errors` gives the status and `detail`.

The REST reference is made from each handler's docstring, whose first paragraph says what the route does, and
from each member's `Field(description=...)`. Write them for the API's users.
"""
