"""The demo's library: the starters, and one script with a history worth looking at."""

from pcsdash.access.models import User
from pcsdash.filters.cases import add_starter
from pcsdash.filters.library import save_version
from pcsdash.filters.models import Script
from pcsdash.filters.starters import STARTERS


def seed(user: User) -> None:
    """Fill an empty library. The user must be an operator or an admin."""
    if Script.objects.exists():
        return
    first = {name: add_starter(user, starter).version for name, starter in STARTERS.items()}[
        "require-account"
    ]
    # A common slip, which the saved cases catch: log_user raises an error, and the job gets through.
    friendly = first.source.replace("Name the account to charge", "Please name the account to charge")
    slip = friendly.replace("slurm.log_error", "slurm.log_user")
    save_version(user, first.script, slip.encode(), note="Tell the user more kindly")
    save_version(
        user, first.script, friendly.encode(), note="Go back to log_error: log_user let every job through"
    )
