from django.db import models

from pcsdash.fleet.models.mirror import Location


class Limits(models.Model):
    """What an account may run in a region, as last read.

    `live.readers` writes these rows. They are here for findings and previews, which may not import `live`.
    """

    location = models.OneToOneField(Location, models.CASCADE, primary_key=True, related_name="+")
    quotas = models.JSONField(default=dict)  # by code
    sizes = models.JSONField(default=dict)  # by instance type, a `pcs.quotas.Size`

    def __str__(self) -> str:
        return f"limits of {self.location}"

    @classmethod
    def of(cls, location_id: int) -> "Limits":
        return cls.objects.filter(pk=location_id).first() or cls(location_id=location_id)
