"""Temporary changes of a node group's size."""

from pcsdash.fleet.models import Problem

NIGHT = {"scalingConfiguration": {"minInstanceCount": 0, "maxInstanceCount": 0}}


def scaling(minimum, maximum):
    return {"minInstanceCount": minimum, "maxInstanceCount": maximum}


def maximum(count):
    return {"scalingConfiguration": {"maxInstanceCount": count}}


def problems():
    return [each.message for each in Problem.objects.open().filter(code="RestoreFailed")]
