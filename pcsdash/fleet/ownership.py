"""Which tool manages a resource, and would undo a change made here."""

from django.conf import settings

from pcsdash.access.models import Role, User
from pcsdash.access.scope import require
from pcsdash.audit.log import log, transaction
from pcsdash.fleet.models import Resource
from pcsdash.refusals import Invalid, checked_text

_STACK_TAG = "aws:cloudformation:stack-name"


def owner_of(resource: Resource) -> str:
    """The owner in words, or "". A node group or queue that names none has its cluster's."""
    return _own_owner(resource) or (_own_owner(resource.cluster) if resource.cluster else "")


def _own_owner(resource: Resource) -> str:
    """The tool that manages the resource, or "". Terraform leaves no marker, so use a tag or the flag."""
    tags: dict[str, str] = resource.spec["tags"]
    if stack := tags.get(_STACK_TAG):
        return f"CloudFormation stack {stack}"
    for key, wanted in settings.OWNER_TAGS.items():
        if key in tags and wanted.lower() in ("*", tags[key].lower()):
            return f"{tags[key]} (tag {key})"
    return resource.owner_flag


def flag_owner(user: User, resource: Resource, owner: str) -> None:
    """Say which tool manages the resource, or with "" that none does."""
    require(user, Role.OPERATOR, [resource.account_id])
    owner = checked_text("The owner", owner, 100)
    if resource.gone_at:
        raise Invalid(f"{resource.title} no longer exists.")
    with transaction():
        Resource.objects.filter(pk=resource.pk).update(owner_flag=owner)
        summary = f"Marked {resource} as managed by {owner or 'no tool'}"
        about = resource.subject
        log(
            "resource.owner_set",
            summary,
            actor=user.username,
            about=about,
            before=resource.owner_flag,
            after=owner,
        )
    resource.owner_flag = owner
