"""Managing users and their roles.

`by` is the acting admin. None means the command line, whose user already has the database and the keys.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from allauth.mfa.models import Authenticator
from django.contrib.auth.validators import ASCIIUsernameValidator
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import IntegrityError
from django.db.models import QuerySet

from pcsdash.access import sessions
from pcsdash.access.models import Account, Grant, Link, Role, User
from pcsdash.access.scope import may, require, scoped
from pcsdash.access.tokens import revoke_token
from pcsdash.audit.log import SYSTEM, UNKNOWN, log, transaction
from pcsdash.audit.models import Event
from pcsdash.pcs.edits import Edit
from pcsdash.refusals import Invalid, WrongState

COMMAND_LINE = "cli"
# The log uses these for actors that are not users.
RESERVED_NAMES = {SYSTEM, UNKNOWN, COMMAND_LINE}


def actor_of(by: User | None) -> str:
    return by.username if by else COMMAND_LINE


def full_admins() -> QuerySet[User]:
    """The active users who are admins of all accounts."""
    grants = Grant.objects.filter(role=Role.ADMIN, account=None)
    return User.objects.filter(is_active=True, pk__in=grants.values("user"))


def users_seen_by(admin: User) -> QuerySet[User]:
    """The users that an admin may see. An admin of some accounts sees only users with a role on those.

    A role on all accounts does not count for this.
    """
    if may(admin, Role.ADMIN, [None]):
        return User.objects.all()
    return User.objects.filter(pk__in=scoped(admin, Grant.objects.all(), Role.ADMIN).values("user"))


def may_manage(admin: User, user: User) -> bool:
    """Whether the admin has the admin role on every account that the user can access.

    This is required because anyone who can reset a user's password can sign in as that user.
    """
    held = [grant.account_id for grant in user.grants.all()]
    # The next single sign-on may bring roles on any account.
    return may(admin, Role.ADMIN, held if held and not user.sso_identity else [None])


def require_manager(by: User | None, user: User) -> None:
    if by and not may_manage(by, user):
        raise PermissionDenied(f"Only an admin of every account that {user} can reach may do this.")


def require_other(by: User | None, user: User) -> None:
    """Refuse an admin's reset of their own credentials, which anyone at their browser could then do."""
    if by == user:
        raise WrongState("Change your own password and second factor under Sign-in and security.")


def user_named(name: str) -> User:
    user = User.objects.filter(username__iexact=name).first() if name.isprintable() else None
    if not user:
        raise Invalid(f"There is no user named {name!r}.")
    return user


def check_name(name: str) -> None:
    """Validate a user name. Only ASCII is allowed, so that no name in the log can imitate another."""
    try:
        ASCIIUsernameValidator()(name)
    except ValidationError:
        raise Invalid("A user name may hold only unaccented letters, digits and @ . + - _") from None
    if len(name) > 150:
        raise Invalid("A user name may have at most 150 characters.")
    if name.lower() in RESERVED_NAMES:
        raise Invalid(f"The audit log uses the name {name} for itself. Choose another.")


def create_user(name: str, *, actor: str, sso_identity: str = "") -> User:
    """A user with no role and no password."""
    check_name(name)
    user = User(username=name, sso_identity=sso_identity)
    user.set_unusable_password()
    try:
        with transaction():
            user.save()
            log("user.added", f"Added the user {name}", actor=actor, user=name, sso_identity=sso_identity)
    except IntegrityError:
        raise Invalid(f"There is already a user named {name}.") from None
    return user


def add_user(name: str, role: Role, accounts: Sequence[Account | None], *, by: User | None) -> User:
    """A local user with the role on each of the accounts. None stands for all accounts.

    An admin who cannot see a user, after removing their last role, adds them again in this way.
    """
    with transaction():
        user = (by and _former_user(name, by)) or create_user(name, actor=actor_of(by))
        grant(user, role, accounts, by=by)
    return user


def _former_user(name: str, admin: User) -> User | None:
    """The user of that name whom the admin cannot see, if their last role was on the admin's account."""
    hidden = User.objects.exclude(pk__in=users_seen_by(admin).values("pk"))
    if not (user := hidden.select_for_update().filter(username__iexact=name).first()):
        return None
    last = Event.objects.filter(action="role.revoked", detail__user=user.username).order_by("id").last()
    was_ours = last and may(admin, Role.ADMIN, [last.account_id or None])
    if not was_ours or user.grants.exists() or user.sso_identity or not user.is_active:
        raise Invalid(
            f"There is already a user named {name}. Only an admin of all accounts can give them a role."
        )
    return user


def grant(user: User, role: Role, accounts: Sequence[Account | None], *, by: User | None) -> None:
    if not accounts:
        raise Invalid("Choose at least one account.")
    if by:
        require(by, Role.ADMIN, [account.pk if account else None for account in accounts])
    with transaction():
        lock(user)
        for account in accounts:
            add_grant(user, role, account, actor=actor_of(by))


def revoke(held: Grant, *, by: User | None) -> None:
    if by:
        require(by, Role.ADMIN, [held.account_id])
    if held.from_sso:
        raise WrongState(
            "This role comes from a group, and would return at the next sign-in. Change the group."
        )
    with _keeping_an_admin():
        remove_grant(held, actor=actor_of(by))


def lock(user: User) -> None:
    """Lock the user's row, so that other changes to their roles wait for this transaction."""
    User.objects.select_for_update().get(pk=user.pk)


def add_grant(user: User, role: Role, account: Account | None, *, actor: str, from_sso: bool = False) -> None:
    held, is_new = Grant.objects.get_or_create(user=user, role=role, account=account, from_sso=from_sso)
    if is_new:
        _log_grant("role.granted", f"Gave {user} the role {held}", held, actor, (None, role))
    if role == Role.ADMIN and not account:
        Link.objects.filter(purpose=Link.Purpose.FIRST_ADMIN).delete()


def remove_grant(held: Grant, *, actor: str) -> None:
    deleted, _ = Grant.objects.filter(pk=held.pk).delete()
    if deleted:
        _log_grant("role.revoked", f"Took the role {held} from {held.user}", held, actor, (held.role, None))


def set_active(user: User, active: bool, *, by: User | None) -> None:
    """Deactivating permanently ends the user's sessions, tokens and links. Their roles are kept."""
    require_manager(by, user)
    with _keeping_an_admin():
        verb = "activated" if active else "deactivated"
        _set(user, "is_active", active, f"user.{verb}", f"{verb.capitalize()} {user}", by)
        if not active:
            sessions.end_all(user)
            user.links.all().delete()
            for token in user.tokens.filter(revoked_at=None):
                revoke_token(token, actor=actor_of(by))


def require_totp(user: User, required: bool, *, by: User | None) -> None:
    require_manager(by, user)
    require_local(user)
    summary = f"Made two-factor sign-in {'required' if required else 'optional'} for {user}"
    with transaction():
        _set(user, "totp_required", required, "user.changed", summary, by)


def reset_totp(user: User, *, by: User | None) -> None:
    """Remove a lost second factor. Whoever has the device may be signed in, so sessions end too."""
    require_manager(by, user)
    require_other(by, user)
    with transaction():
        Authenticator.objects.filter(user=user).delete()
        sessions.end_all(user)
        log("user.totp_reset", f"Reset two-factor sign-in for {user}", actor=actor_of(by), user=user.username)


def sign_out_everywhere(user: User, *, by: User | None) -> None:
    if by != user:
        require_manager(by, user)
    with transaction():
        sessions.end_all(user)
        log("user.sessions_ended", f"Ended every session of {user}", actor=actor_of(by), user=user.username)


def require_local(user: User) -> None:
    if user.sso_identity:
        raise WrongState(
            f"{user} uses single sign-on, so the provider manages the password and second factor."
        )


def _set(user: User, flag: str, value: bool, action: str, summary: str, by: User | None) -> None:
    setattr(user, flag, value)
    if User.objects.filter(pk=user.pk).exclude(**{flag: value}).update(**{flag: value}):
        log(action, summary, actor=actor_of(by), diff=[Edit((flag,), not value, value)], user=user.username)


def _log_grant(
    action: str, summary: str, held: Grant, actor: str, move: tuple[str | None, str | None]
) -> None:
    about = held.account.subject if held.account else None
    diff = [Edit(("role",), *move)]
    log(action, summary, actor=actor, about=about, diff=diff, user=held.user.username, from_sso=held.from_sso)


@contextmanager
def _keeping_an_admin() -> Iterator[None]:
    with transaction():
        # If two admins remove each other at once, the lock orders them, and the second is refused.
        had_one = bool(full_admins().select_for_update().order_by("pk"))
        yield
        if had_one and not full_admins().exists():
            raise WrongState("That would leave no admin of all accounts. Give another user that role first.")
