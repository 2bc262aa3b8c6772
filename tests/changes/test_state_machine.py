"""Edits, creates, deletes, outside edits, failures, crashes and syncs in any order.

The seed is fixed. To search further: `pytest tests/changes/test_state_machine.py --hypothesis-seed N`.
"""

import itertools
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress

import pytest
from django.db import connection, transaction
from django.utils import timezone
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from pcsdash.audit.models import Event
from pcsdash.changes import actions, planning, steps, waves
from pcsdash.changes.models import Change, Step
from pcsdash.changes.models.change import STARTED, UNFINISHED
from pcsdash.fleet.models import Location, Resource
from pcsdash.fleet.sync import sync_all
from pcsdash.pcs.edits import load_edits
from pcsdash.pcs.kinds import TRANSITIONS, Kind
from pcsdash.refusals import Refusal
from pcsdash.reports import integrity
from tests.support.changes import age_calls, settings_patch

WRITES = ["CreateCluster", "DeleteCluster", "UpdateCluster", "UpdateQueue", "TagResource", "UntagResource"]
READS = ["GetCluster", "GetQueue", "ListClusters", "ListQueues", "ListTagsForResource"]
SETTINGS = {"cluster": ["Prolog", "Epilog"], "queue": ["PriorityTier", "PriorityJobFactor"]}
TAGS = ["team", "cost"]
NETWORK = {"subnetIds": ["subnet-0123456789abcdef0"], "securityGroupIds": ["sg-0123456789abcdef0"]}
IDLE_SECONDS = 90  # No change names the idle time.
SWITCHES = [
    "concurrent_child_updates",
    "fills_defaults",
    "honours_tokens",
    "keeps_empty_lists",
    "modified_at_moves_on_tagging",
    "omitted_siblings_kept",
    "system_tags_listed",
    "modified_at_moves_on_update",
    "new_values_after_failure",
    "new_values_while_updating",
    "update_spreads_to_children",
    "update_spreads_to_parent",
]

targets = st.integers(0, 2)
# For each of two settings and two tags: leave it, give it a new value, or remove it.
wishes = st.lists(st.sampled_from(["set", "leave", "remove"]), min_size=4, max_size=4)
write_faults = st.tuples(
    st.sampled_from(["dropped_reply", "dropped_request", "throttling", "5xx"]), st.just(WRITES)
)
read_faults = st.tuples(st.just("denied"), st.sampled_from(READS))
crashes = st.none() | st.integers(1, 16)


class Crash(BaseException):
    """Like SIGKILL, it passes every handler, and undoes only the transaction that is open."""


@contextmanager
def crashing(at):
    """Die just before this many'th write to the database, if there are that many."""
    writes = itertools.count(1)

    def execute(run, sql, *arguments):
        if sql.startswith(("UPDATE", "INSERT")) and next(writes) == at:
            raise Crash
        return run(sql, *arguments)

    with suppress(Crash), connection.execute_wrapper(execute):
        yield
    transaction.set_rollback(False)  # The test's own transaction stands for all that was committed.


class Fleet(RuleBasedStateMachine):
    """Every value is written once, so a value tells who wrote it."""

    def __init__(self, sandbox, user):
        super().__init__()
        self.sandbox, self.user = sandbox, user
        self.numbers = itertools.count(1)
        self.applied = Counter()
        self.written = defaultdict(list)  # by change: its updates of clusters that still had their idle time
        self.savepoint = transaction.savepoint()
        sandbox.reset()
        sandbox.behaviour.transition_seconds = None
        seed = {"settings": {"TaskProlog": "/opt/task.sh", "Epilog": "/opt/0"}, "tags": {"cost": "0"}}
        seed["scaleDownIdleTimeInSeconds"] = IDLE_SECONDS
        first, second = (sandbox.add_cluster(name, **seed) for name in ("first", "second"))
        self.arns = [first, sandbox.add_queue(first, "batch", settings={"MaxTime": "60"}), second]
        assert not sync_all()

    @initialize(flipped=st.sets(st.sampled_from(SWITCHES)), stale_reads=st.integers(0, 4), wish=wishes)
    def choose_how_aws_behaves(self, flipped, stale_reads, wish):
        self.sandbox.behaviour.stale_reads = self.sandbox.behaviour.unlisted_reads = stale_reads
        for name in flipped:
            setattr(self.sandbox.behaviour, name, not getattr(self.sandbox.behaviour, name))
        self.edit([0, 1, 2], wish, wave_size=2)

    @rule(which=st.lists(targets, min_size=1, unique=True), wish=wishes, wave_size=st.integers(1, 2))
    def edit(self, which, wish, wave_size):
        patches = {}
        for resource in Resource.objects.live().filter(arn__in=[self.arns[i] for i in which]).order_by("pk"):
            new_settings, tags = self._values(resource.arn, wish)
            patches[resource] = settings_patch(**new_settings) | {"tags": tags}
        with suppress(Refusal):
            change = planning.plan_update(self.user, patches, "testing")
            actions.apply(self.user, change, acknowledge=True, pace=actions.Pace(wave_size))

    @rule()
    def create(self):
        spec = {"size": "SMALL", "scheduler": {"version": "25.11"}, "networking": NETWORK}
        spec["name"] = f"new-{next(self.numbers)}"
        with suppress(Refusal):
            change = planning.plan_create(self.user, Kind.CLUSTER, Location.objects.get(), spec, "testing")
            actions.apply(self.user, change, acknowledge=True)

    @rule()
    def delete(self):
        if (
            last := Resource.objects.live()
            .filter(kind=Kind.CLUSTER)
            .exclude(arn=self.arns[0])
            .order_by("pk")
            .last()
        ):
            with suppress(Refusal):
                change = planning.plan_delete(self.user, last, last.name, "testing")
                actions.apply(self.user, change, acknowledge=True)

    @rule(target_=targets, wish=wishes)
    def edit_outside(self, target_, wish):
        arn = self.arns[target_]
        if arn not in self.sandbox.arns() or self.sandbox.document(arn)["status"] in TRANSITIONS:
            return
        (old_settings, old_tags), (new_settings, tags) = self._state(arn), self._values(arn, wish)
        self.sandbox.edit(arn, settings=_merged(old_settings, new_settings), tags=_merged(old_tags, tags))
        # Taking away what an unanswered write has set makes it look as if the write had never landed.
        for step in Step.objects.filter(arn=arn, state="running", accepted=False, operation="update"):
            undone = [e for e in step.edits if (new_settings | tags).get(e.path[-1], e.after) != e.after]
            if any(edit.before is None for edit in undone):
                del self.applied[step.pk, step.call["operation"]]

    @rule()
    def delete_outside(self):
        if self.arns[2] in self.sandbox.arns():
            self.sandbox.remove(self.arns[2])

    @rule(target_=targets)
    def fail_next_update(self, target_):
        self.sandbox.fail_next_update(self.arns[target_])

    @rule(action=st.sampled_from([actions.pause, actions.resume, actions.cancel]))
    def steer(self, action):
        if change := Change.objects.filter(state__in=STARTED).order_by("pk").last():
            with suppress(Refusal):
                action(self.user, change)

    @rule(full=st.booleans(), fault=st.none() | read_faults, crash=crashes)
    def sync(self, full, fault, crash):
        with self._striking(fault), crashing(crash):
            sync_all(full=full)
        Location.objects.update(leased_until=None)

    @rule(fault=write_faults | read_faults, settle=st.booleans())
    def work_through_a_fault(self, fault, settle):
        with self._striking(fault):
            self.work(None, settle)

    @rule(crash=crashes, settle=st.booleans())
    def work(self, crash, settle):
        """One poll of each step that is due, once any dead worker's lease has ended."""
        for pk in Change.objects.filter(state__in=STARTED).order_by("pk").values_list("pk", flat=True):
            waves.release(pk)
        Step.objects.exclude(due_at=None).update(due_at=timezone.now(), leased_until=None)
        age_calls(seconds=10)  # So the time allowed for stale reads outlasts them, and then runs out.
        for step in steps.due_steps():
            before = self._state(step.arn) if step.arn in self.sandbox.arns() else ({}, {})
            had_idle_time = self._idle_time(step.arn) == IDLE_SECONDS
            self.sandbox.calls.clear()
            with crashing(crash):
                steps.advance(step.pk)
            for call in self.sandbox.writes:
                if call.applied:
                    self._check_write(step, call, *before)
                    if had_idle_time and call.operation == "UpdateCluster":
                        self.written[step.change_id].append(step.pk)
        if settle:
            self.sandbox.settle()

    def _check_write(self, step, call, old_settings, old_tags):
        self.applied[step.pk, call.operation] += 1
        assert self.applied[step.pk, call.operation] == 1, "a write was applied twice"
        if step.operation == "delete":
            was = {edit.path[-1]: edit.before for edit in step.edits}
            assert (old_settings | old_tags).items() <= was.items(), "what was deleted was not previewed"
        if step.operation != "update":
            return
        carried = load_edits(Step.objects.get(pk=step.pk).carried_rows)
        assert all(edit in step.edits for edit in carried)
        if call.operation.startswith("Update"):
            sent = call.params["slurmConfiguration"]["slurmCustomSettings"]
            old, new = old_settings, {each["parameterName"]: each["parameterValue"] for each in sent}
            edits = [edit for edit in step.edits if not edit.is_tag and (edit.moves or edit in carried)]
        else:
            old, new = old_tags, self.sandbox.tags(step.arn)
            keys = call.params.get("tags") or call.params["tagKeys"]
            edits = [edit for edit in step.edits if edit.is_tag and edit.path[-1] in keys]
        assert new == _merged(old, {edit.path[-1]: edit.after for edit in edits}), "a setting was lost"
        assert all(old.get(edit.path[-1]) in (edit.before, edit.after) for edit in edits), (
            "an edit was overwritten"
        )

    @invariant()
    def nothing_is_falsely_deleted(self):
        assert not Resource.objects.filter(arn__in=self.sandbox.arns()).exclude(gone_at=None).exists()

    @invariant()
    def nothing_unasked_changes_on_a_second_target(self):
        """Once an update has cost a cluster its idle time, its change starts no later wave."""
        if self.sandbox.behaviour.omitted_siblings_kept:
            assert all(
                self._idle_time(arn) == IDLE_SECONDS for arn in self.arns[::2] if arn in self.sandbox.arns()
            )
            return
        for change, written in self.written.items():
            numbers = Step.objects.filter(pk__in=written).values_list("wave", flat=True)
            assert len(set(numbers)) <= 1, f"change {change} went on after a value was lost"
            assert not Step.objects.filter(pk__in=written, state="succeeded").exists()

    @invariant()
    def one_write_is_in_flight_per_cluster(self):
        for step in Step.objects.filter(state="running"):
            assert step.lock if step.operation == "create" else step.lock == step.cluster_arn

    def teardown(self):
        try:
            self._let_the_work_end()
            self._check_the_record()
        finally:
            transaction.savepoint_rollback(self.savepoint)

    def _let_the_work_end(self):
        for change in Change.objects.filter(state="paused"):
            actions.resume(self.user, change)
        for rounds in itertools.count(1):
            if not Change.objects.filter(state__in=STARTED).exists():
                break
            assert rounds < 40 * Change.objects.count(), list(Step.objects.values_list("state", "progress"))
            self.work(None, settle=True)
        assert not Step.objects.filter(state__in=UNFINISHED).exists()
        assert not Step.objects.exclude(lock=None).exists()

    def _check_the_record(self):
        self.sandbox.settle()
        for _ in range(1 + self.sandbox.behaviour.stale_reads):
            assert not sync_all(full=True)
        mirror = {
            each.arn: (each.spec["slurmConfiguration"]["slurmCustomSettings"], each.spec["tags"])
            for each in Resource.objects.live().filter(expected_edits=[])
        }
        assert mirror == {arn: self._state(arn) for arn in self.sandbox.arns()}

        succeeded = Step.objects.filter(state="succeeded")
        logged = Event.objects.filter(action="resource.changed").values_list("change_id", "arn")
        assert sorted(logged) == sorted(succeeded.values_list("change_id", "arn"))
        ours = {edit.after for step in succeeded.filter(operation="update") for edit in step.landed_edits} - {
            None
        }
        outside = Event.objects.filter(action="resource.changed_outside")
        assert not ours & {edit["after"] for event in outside for edit in event.diff}
        verdict = integrity.verify()
        assert verdict.ok, verdict.message

    @contextmanager
    def _striking(self, fault):
        struck = self.sandbox.inject(*fault, times=1) if fault else None
        yield
        if struck:
            struck.times = struck.hits

    def _idle_time(self, arn):
        document = self.sandbox.document(arn) if arn in self.sandbox.arns() else {}
        return document.get("slurmConfiguration", {}).get("scaleDownIdleTimeInSeconds")

    def _state(self, arn):
        return dict(self.sandbox.settings(arn)), self.sandbox.tags(arn)

    def _values(self, arn, wish):
        """The settings and the tags that the wish names, with None for those to remove."""
        kind, folder = ("queue", "") if arn == self.arns[1] else ("cluster", "/opt/")

        def values(names, wish):
            wanted = [(name, what) for name, what in zip(names, wish, strict=True) if what != "leave"]
            return {name: f"{folder}{next(self.numbers)}" if what == "set" else None for name, what in wanted}

        return values(SETTINGS[kind], wish[:2]), values(TAGS, wish[2:])


def _merged(old, patch):
    return {name: value for name, value in (old | patch).items() if value is not None}


@pytest.mark.timeout(900)
def test_the_invariants_hold_in_any_order_of_events(sandbox, account, admin, request):
    is_search = request.config.getoption("hypothesis_seed") is not None
    how = settings(
        derandomize=not is_search,
        max_examples=100 if is_search else 15,
        stateful_step_count=25,
        phases=[Phase.generate],  # Shrinking would outlast the test's time limit.
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Fleet(sandbox, admin), settings=how)
