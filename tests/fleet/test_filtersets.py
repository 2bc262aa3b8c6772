import pytest

from pcsdash.fleet.filtersets import ProblemFilter, ResourceFilter
from pcsdash.fleet.models import Problem, Resource
from pcsdash.pcs.kinds import Kind

ODD = "a\"b'.c[0]%_\\ $"


@pytest.fixture
def found(account, sandbox, sync):
    old = sandbox.add_cluster("old", version="24.11", settings={"Prolog": "/a=b"}, tags={"0": "", ODD: ODD})
    repeated = [{"parameterName": "prolog", "parameterValue": value} for value in ("/x", "/y")]
    new = sandbox.add_cluster("new", version="25.05", slurmCustomSettings=repeated, tags={"Env": "prod"})
    sandbox.add_cluster("bare", version="25.05", status="UPDATE_FAILED")
    sandbox.add_node_group(old, "gpu", instance_types=["p5.48xlarge"], amiId="ami-0123456789abcdef0")
    sandbox.add_node_group(new, "cpu", instance_types=["c6i.large"])
    sync()
    return lambda **query: {row.name for row in ResourceFilter(query, Resource.objects.live()).qs}


def test_a_setting_is_found_in_any_letter_case_and_among_repeats(found):
    assert found(has="PROLOG") == {"old", "new"}
    assert found(has="prolog = /a=b") == {"old"}
    assert found(has="Prolog=/y") == {"new"}
    assert found(has="Prolog=/") == set()
    assert found(lacks="Prolog", kind="cluster") == {"bare"}
    assert found(lacks="Prolog=/x", kind="cluster") == {"old", "bare"}


def test_tags_match_exactly_and_their_text_stays_text(found):
    assert found(tag="Env=prod") == found(tag="Env") == {"new"}
    assert found(tag="env") == found(tag="Env=") == found(tag="%") == set()
    assert found(tag="0") == found(tag="0=") == found(tag=f"{ODD}={ODD}") == {"old"}


def test_a_clusters_facts_select_its_children_and_a_groups_its_cluster(found):
    assert found(version="24.11") == found(cluster="old") == {"old", "gpu"}
    assert found(instance_type="p5") == found(ami="ami-0123456789abcdef0") == {"old", "gpu"}
    assert found(instance_type="instanceType") == found(version="24.1") == set()


@pytest.mark.parametrize("kind", Kind)
@pytest.mark.parametrize("query", [{"instance_type": "p5"}, {"ami": "ami-0123456789abcdef0"}])
def test_a_list_of_one_kind_selects_the_same(found, kind, query):
    rows = ResourceFilter.of_kind(query, Resource.objects.live(), kind).qs
    assert {row.name for row in rows} == found(kind=kind, **query)


def test_place_status_and_search(found, account):
    assert found(status="update_failed") == found(problems="open", kind="cluster", q="ar") == {"bare"}
    assert len(found(account="research")) == len(found(account=account.id, region="us-east-1")) == 5
    gpu = Resource.objects.get(name="gpu")
    assert found(q=gpu.arn) == found(q=gpu.aws_id) == found(q="GP") == {"gpu"}


def test_a_bad_value_selects_nothing(found):
    assert found(kind="nope") == found(has="\x00") == found(tag="\ud800") == set()


def test_an_entry_of_a_list_is_found_by_its_name_or_whole(found, sandbox, sync):
    sandbox.add_cluster("five", settings={"Licenses": "ansys:1,matlab:5", "Prolog": "/a,b"})
    sandbox.add_cluster("fifty", settings={"licenses": "Matlab:50,c++:1"})
    sync()
    assert found(has="Licenses=matlab") == {"five", "fifty"}
    assert found(has="Licenses=matlab:5") == {"five"}
    assert found(has="Licenses=c++") == {"fifty"}
    assert found(has="Licenses=mat") == found(has="Prolog=b") == set()
    assert found(lacks="Licenses=ansys", q="fi") == {"fifty"}


def test_a_clusters_tag_selects_its_children(found):
    assert found(cluster_tag="Env=prod") == {"new", "cpu"}
    assert found(cluster_tag="Env=dev") == set()
    problems = ProblemFilter({"cluster_tag": "Env=prod"}, Problem.objects.all())
    assert (Problem.objects.exists(), problems.is_valid(), list(problems.qs)) == (True, True, [])
