"""Templates that create pcsdash's role, and the way by which PCS calls reach its event queue.

The switches act when a template is written, so the file that a reviewer reads is all that it grants.
"""

from pcsdash.aws.role_template import cloudformation, terraform
from pcsdash.aws.role_template.options import FEATURES, Options, TemplateFormat, checked

__all__ = ["FEATURES", "Options", "TemplateFormat", "write"]


def write(options: Options) -> str:
    """The template's text. Raises Invalid if an option is wrong."""
    writer = {
        TemplateFormat.CLOUDFORMATION: cloudformation.for_one_account,
        TemplateFormat.STACKSET: cloudformation.for_an_organization,
        TemplateFormat.TERRAFORM: terraform.for_one_account,
    }[options.format]
    return writer(checked(options))
