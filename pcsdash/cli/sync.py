import click
from django.template.defaultfilters import pluralize

from pcsdash.alerts import destinations
from pcsdash.fleet.findings.evaluation import evaluate_all
from pcsdash.fleet.health import store_call_counts
from pcsdash.fleet.models import Location, Resource
from pcsdash.fleet.sync import sync_all


@click.command()
@click.option("--full", is_flag=True, help="Read every resource again, even if AWS lists it as unchanged.")
def sync(full: bool) -> None:
    """Sync every account once, in this process. If one part fails, the other results are still saved."""
    if not (regions := Location.objects.count()):
        click.echo("There is no account to read. Add one with `pcsdash account add`.")
        return
    destinations.register()  # so that a worker which starts later still sends alerts for what this finds
    failures = sync_all(full=full)
    store_call_counts()
    evaluate_all()
    for failure in failures:
        click.echo(f"Error: {failure}", err=True)
    count = Resource.objects.live().count()
    click.echo(f"pcsdash has {count} resource{pluralize(count)} in {regions} region{pluralize(regions)}.")
    if failures:
        raise SystemExit(1)
