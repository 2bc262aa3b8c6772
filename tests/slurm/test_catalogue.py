from collections import Counter

from pcsdash.slurm.catalogue import SETTINGS, Scope, lookup
from pcsdash.slurm.checks import check_setting


def test_every_documented_name_is_there_once():
    names = {(setting.scope, setting.name.lower()) for setting in SETTINGS}
    assert len(names) == len(SETTINGS) == 122
    assert Counter(scope for scope, _ in names) == {
        "cluster": 57,
        "node_group": 8,
        "queue": 20,
        "slurmdbd": 17,
        "cgroup": 11,
        "gres": 9,
    }


def test_every_setting_explains_itself():
    assert [s.name for s in SETTINGS if not (s.help.endswith(".") and s.type.hint)] == []


def test_lookup_ignores_letter_case_but_not_scope():
    assert lookup(Scope.QUEUE, "DENYQOS").name == "DenyQos"
    assert lookup(Scope.CLUSTER, "DenyQos") is None


def test_every_suggested_value_passes_its_own_check():
    for setting in SETTINGS:
        for word in setting.type.suggestions:
            value = f"{word}1" if word.endswith("=") else word
            assert check_setting(setting.scope, setting.name, value) == []
