"""One-time links, which replace default passwords and e-mail. Each is a path under PUBLIC_URL."""

import secrets
from datetime import timedelta

from allauth.account.adapter import get_adapter
from django.contrib.auth.hashers import make_password
from django.urls import reverse
from django.utils import timezone

from pcsdash.access import people
from pcsdash.access.models import Link, Role, User
from pcsdash.access.tokens import digest_of
from pcsdash.audit.log import log, transaction
from pcsdash.refusals import WrongState

Purpose = Link.Purpose
LIFETIMES = {
    Purpose.FIRST_ADMIN: timedelta(hours=24),
    Purpose.PASSWORD: timedelta(hours=24),
    Purpose.SIGN_IN: timedelta(minutes=15),
}


class DeadLink(WrongState):
    def __init__(self) -> None:
        super().__init__("This link has been used, has expired or was only partly copied.")


def first_admin_link() -> str | None:
    """A link to make the first admin, or None if there is an admin of all accounts."""
    return None if people.full_admins().exists() else _issue(Purpose.FIRST_ADMIN, None, None)


def sign_in_link(user: User) -> str:
    """A link that signs the user in without a password. A second factor is still required."""
    return _issue_for(user, Purpose.SIGN_IN, None, f"Made a sign-in link for {user}")


def set_password_link(user: User, *, by: User | None = None) -> str:
    """A link to choose a new password. The current password works until the link is used."""
    people.require_manager(by, user)
    people.require_local(user)
    people.require_other(by, user)
    return _issue_for(user, Purpose.PASSWORD, by, f"Made a link to set the password of {user}")


def find(purpose: Purpose, secret: str) -> Link:
    links = Link.objects.filter(purpose=purpose, digest=digest_of(secret), expires_at__gt=timezone.now())
    link = links.first()
    if not link or (purpose == Purpose.FIRST_ADMIN and people.full_admins().exists()):
        raise DeadLink
    # Since the link was made, the user may have gained roles that the admin who made it does not have.
    if link.user and link.issued_by and not people.may_manage(link.issued_by, link.user):
        raise DeadLink
    return link


def use(link: Link) -> None:
    """Delete the link, and the user's others of the same purpose. In a race, the loser gets DeadLink."""
    deleted, _ = Link.objects.filter(purpose=link.purpose, user=link.user).delete()
    if not deleted:
        raise DeadLink


def make_first_admin(link: Link, name: str, password: str) -> User:
    hashed = make_password(password)
    with transaction():
        use(link)
        user = people.create_user(name, actor=name)
        people.add_grant(user, Role.ADMIN, None, actor=name)
        get_adapter().store_password(user, hashed)
    return user


def set_password(link: Link, password: str) -> None:
    hashed = make_password(password)
    with transaction():
        use(link)
        get_adapter().store_password(link.user, hashed)


def _issue_for(user: User, purpose: Purpose, by: User | None, summary: str) -> str:
    people.require_local(user)
    if not user.is_active:
        raise WrongState(f"{user} is deactivated.")
    with transaction():
        user.links.filter(purpose=purpose).delete()
        log("user.link_made", summary, actor=people.actor_of(by), user=user.username)
        return _issue(purpose, user, by)


def _issue(purpose: Purpose, user: User | None, by: User | None) -> str:
    secret, now = secrets.token_urlsafe(32), timezone.now()
    Link.objects.filter(expires_at__lte=now).delete()
    Link.objects.create(
        purpose=purpose,
        digest=digest_of(secret),
        user=user,
        issued_by=by,
        expires_at=now + LIFETIMES[purpose],
    )
    return reverse(f"link-{purpose.replace('_', '-')}", args=[secret])
