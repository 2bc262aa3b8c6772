"""A dashboard for fleets of AWS Parallel Computing Service clusters."""

from pcsdash.moved import keep_importable

keep_importable()
