"""Reading one resource from AWS. This touches no database, so it can run in any thread."""

from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from pcsdash.aws import pcs
from pcsdash.aws.calls import Place
from pcsdash.aws.errors import AwsError
from pcsdash.pcs.kinds import Address
from pcsdash.pcs.spec import Document, Spec, spec_of


@dataclass(frozen=True)
class Reading:
    address: Address
    arn: str
    started: datetime
    document: Document | None  # None: AWS says that it is gone
    tags: dict[str, str] | None = None  # None: they could not be read
    tags_error: AwsError | None = None

    @property
    def spec(self) -> Spec:
        assert self.document
        return spec_of(self.address.kind, self.document, self.tags)


def read(place: Place, address: Address, arn: str) -> Reading:
    """Read a resource and its tags. Raises an AwsError only if the document cannot be read."""
    started = timezone.now()
    document = pcs.get(place, address)
    if document is None:
        return Reading(address, arn, started, None)
    try:
        return Reading(address, arn, started, document, pcs.get_tags(place, arn))
    except AwsError as error:
        return Reading(address, arn, started, document, tags_error=error)
