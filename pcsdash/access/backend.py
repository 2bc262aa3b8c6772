"""Loading the signed-in user."""

from allauth.account.auth_backends import AuthenticationBackend
from allauth.mfa.models import Authenticator
from django.db.models import Exists, F, OuterRef

from pcsdash.access.models import Role, User

HAS_TOTP = Exists(Authenticator.objects.filter(user=OuterRef("pk"), type=Authenticator.Type.TOTP))


class Backend(AuthenticationBackend):  # type: ignore[misc]
    def get_user(self, user_id: int) -> User | None:
        """Load the user and their roles in one query, because this runs on every poll of every open page."""
        users = User.objects.filter(pk=user_id, is_active=True)
        rows = list(
            users.annotate(role=F("grants__role"), role_account=F("grants__account_id"), has_totp=HAS_TOTP)
        )
        if not rows:
            return None
        rows[0].roles = [(Role(row.role), row.role_account) for row in rows if row.role]
        return rows[0]
