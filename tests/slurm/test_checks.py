import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pcsdash.slurm.catalogue import SETTINGS, Scope
from pcsdash.slurm.checks import check_settings
from pcsdash.slurm.paste import parse_gres, parse_settings
from pcsdash.slurm.settings import Context

CLUSTER, NODE_GROUP, QUEUE, SLURMDBD, CGROUP, _ = Scope


def check(scope, text, version="25.11", gres="", **facts):
    context = Context(version, gres_records=parse_gres(gres) if gres else (), **facts)
    return check_settings(scope, parse_settings(text, scope), context)


@pytest.mark.parametrize(
    ("scope", "text", "fix"),
    [
        (CLUSTER, "CliFilterPlugins=lua", "Write CliFilterPlugins=cli_filter/lua."),
        (QUEUE, "MaxTime=1h", "Write MaxTime=01:00:00."),
        (QUEUE, "MaxTime='2 days 30min'", "Write MaxTime=2-00:30:00."),
        (QUEUE, "MaxTime=unlimted", "Write MaxTime=UNLIMITED."),
        (CLUSTER, "DefMemPerCPU=4G", "Write DefMemPerCPU=4096."),
        (CLUSTER, "KillWait=2m", "Write KillWait=120."),
        (CLUSTER, "OverTimeLimit=1h", "Write OverTimeLimit=60."),
        (CLUSTER, "PriorityWeightAge=10,000", "Write PriorityWeightAge=10000."),
        (CLUSTER, "PriorityUsageResetPeriod=weakly", "Write PriorityUsageResetPeriod=WEEKLY."),
        (CLUSTER, "MinJobAge=2", "from 5"),
        (CLUSTER, "Prolog=prolog.sh", "absolute path"),
        (QUEUE, "TRESBillingWeights=CPU=1,GPU=8", "Write GRES/gpu=8."),
        (CLUSTER, "AccountingStorageTRES=solver", "License/"),
        (CLUSTER, "SelectTypeParameters=CR_LLN", "Add CR_CPU, CR_Core or CR_Socket"),
        (CLUSTER, "PriorityCalcPeriod=0", "at least one minute"),
        (CLUSTER, "Licenses=solver=10", "Write solver:10."),
        (CLUSTER, "CompleteWait=soon", "whole number"),
        (CLUSTER, "PrologFlags=Contian", "Did you mean Contain?"),
        (CLUSTER, "PreemptType=preempt/qos", "without a PreemptMode"),
        (CLUSTER, "RequeueExit=9-3", "such as 0,4-7"),
        (CLUSTER, "Licenses=ansys:many", "name:count"),
        (NODE_GROUP, "Features='gpu, nvme'", "no space"),
        (QUEUE, "PriorityTier=70000", "to 65533"),
        (QUEUE, "OverSubscribe=maybe", "FORCE:2"),
        (SLURMDBD, "PurgeJobAfter=1year", "30days"),
        (CGROUP, "MaxRAMPercent=90%", "without the % sign"),
        (CLUSTER, "SlurmctldParameters=enable_stepmgr PrologFlags=Alloc", "add it to PrologFlags"),
        (CLUSTER, "PreemptMode=SUSPEND", "Write PreemptMode=SUSPEND,GANG."),
        (CLUSTER, "MaxArraySize=1001", "Write 256 or less."),
        (QUEUE, "DefaultTime=2-0 MaxTime=24:00:00", "Lower DefaultTime"),
        (NODE_GROUP, "Parameters=l3cache_as_socket", "needs Sockets"),
        (NODE_GROUP, "RealMemory=4000 MemSpecLimit=4000", "Lower it"),
    ],
)
def test_what_is_surely_wrong_is_refused_with_the_fix(scope, text, fix):
    (refusal,) = (objection for objection in check(scope, text, size="SMALL") if objection.refused)
    assert fix in refusal.message


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("Prolog", "/a\nSlurmUser=root", "line break"),
        ("BrandNew", "a\u2028b", "line break"),
        ("Prolog", "/a\r", "line break"),
        ("Prolog", "/a\u200b", "invisible"),
        ("KillWait", " 60", "Write KillWait=60."),
        ("KillWait", "\u0666\u0660", "whole number"),
        ("KillWait", "", "remove the setting"),
        ("KillWait=60", "60", "not a setting name"),
    ],
)
def test_text_that_would_break_slurm_conf_is_refused(name, value, cause):
    (refusal,) = (
        objection for objection in check_settings(CLUSTER, {name: value}, Context()) if objection.refused
    )
    assert cause in refusal.message


@pytest.mark.parametrize(
    ("scope", "text", "too_old", "first"),
    [
        (CLUSTER, "CliFilterPlugins=cli_filter/lua", "24.05", "24.11"),
        (CLUSTER, "MetricsType=metrics/openmetrics", "25.05", "25.11"),
        (CLUSTER, "SchedulerParameters=defer,requeue_delay=5", "25.05", "25.11"),
        (CLUSTER, "HealthCheckNodeState=REBOOT_ONLY", "25.11", "26.05"),
        (QUEUE, "Topology=network-tree", "25.11", "26.05"),
        (SLURMDBD, "Parameters=PreserveCaseResource", "25.11", "26.05"),
    ],
)
def test_a_name_or_flag_is_refused_below_its_version(scope, text, too_old, first):
    (refusal,) = (objection for objection in check(scope, text, too_old) if objection.refused)
    assert f"needs Slurm {first}" in refusal.message
    assert not any(objection.refused for objection in check(scope, text, first) + check(scope, text, "next"))


@pytest.mark.parametrize(
    ("scope", "text", "doubt"),
    [
        (CLUSTER, "BrandNewSetting=1", "not a known cluster setting"),
        (CLUSTER, "CliFilterPlugin=cli_filter/lua", "Did you mean CliFilterPlugins?"),
        (CLUSTER, "MaxTime=60", "It is a queue setting."),
        (CLUSTER, "SchedulerParameters=bf_contnue", "Did you mean bf_continue?"),
        (CLUSTER, "KillWait=060", "as 48"),
        (CLUSTER, "KillWait=1 killwait=2", "set 2 times"),
        (CLUSTER, "Licenses=" + "a:1," * 600 + "b", "2,048"),
        (CLUSTER, "Prolog='/my scripts/p.sh'", "cut the value short"),
        (CLUSTER, "MetricsType=metrics/openmetrics", "enable_http"),
        (CLUSTER, "CommunicationParameters=enable_http", "no sign-in"),
        (CLUSTER, "HealthCheckProgram=/opt/nhc", "HealthCheckInterval"),
        (CLUSTER, "SrunPortRange=63000-60001", "lowest first"),
        (CLUSTER, "SchedulerParameters=bf_window=1day", "bf_window=NUMBER"),
        (CLUSTER, "CliFilterParameters=cli_filter_lua_path", "cli_filter_lua_path=VALUE"),
        (CLUSTER, "PriorityFlags=FAIR_TREE", "Fair Tree is the default"),
        (CLUSTER, "MaxMemPerCPU=2000", "a real Slurm setting"),
        (CLUSTER, "SelectTypeParameters=CR_CPU_Memory", "without DefMemPerCPU"),
        (CLUSTER, "DefMemPerCPU=4000", "memory is not counted"),
        (NODE_GROUP, "MemSpecLimit=500", "memory is not counted"),
        (QUEUE, "MaxTime=0", "Write MaxTime=UNLIMITED"),
        (QUEUE, "DefaultTime=0-0", "Write DefaultTime=UNLIMITED"),
        (QUEUE, "TRESBillingWeights=CPU=1,Mem=0.5GB", "as Mem=0.5G"),
        (CLUSTER, "AccountingStorageEnforce=limits", "accounting off"),
        (SLURMDBD, "CommitDelay=1", "accounting off"),
        (QUEUE, "MaxTime=24:00", "write 24:00:00"),
        (QUEUE, "QOS=high", "stop the controller"),
        (QUEUE, "AllowAccounts=a DenyAccounts=b", "ignores DenyAccounts"),
        (QUEUE, "SelectTypeParameters=CR_Core", "ignored"),
        (QUEUE, "PreemptMode=REQUEUE", "PreemptType"),
        (QUEUE, "ExclusiveUser=YES", "deprecated"),
        (QUEUE, "Exclusive=NODE OverSubscribe=FORCE", "implies"),
    ],
    ids=lambda value: value[:40],
)
def test_what_is_only_doubtful_is_a_warning(scope, text, doubt):
    objections = check(scope, text, "26.05", accounting=False, cluster_settings={})
    assert not any(objection.refused for objection in objections)
    assert any(doubt in objection.message for objection in objections)


@pytest.mark.parametrize(
    ("scope", "text"),
    [
        (CLUSTER, "prologflags=alloc,nohold Licenses=ansys:10,vcs@server:2,solo RequeueExit=1-9,18"),
        (
            CLUSTER,
            "PreemptType=preempt/qos PreemptMode=SUSPEND,GANG PriorityWeightTRES=CPU=1000,GRES/gpu=3000",
        ),
        (QUEUE, "Default=yes MaxTime=INFINITE OverSubscribe=FORCE:2 AllowQos=ALL"),
        (QUEUE, "TRESBillingWeights='CPU=1.0,Mem=.25G,GRES/gpu:a100=2'"),
        (SLURMDBD, "PurgeJobAfter=12month PurgeStepAfter=30days PurgeEventAfter=6"),
        (CGROUP, "ConstrainCores=yes AllowedRAMSpace=101.5"),
    ],
)
def test_sound_settings_pass_in_silence(scope, text):
    assert check(scope, text, accounting=True) == []


@pytest.mark.parametrize(
    ("declared", "records", "fault"),
    [
        ("gpu:a100:4", "Name=gpu Type=a100 File=/dev/nvidia[0-1,4],/dev/nvidia7", None),
        ("gpu:l4:4", "Name=gpu File=/dev/nvidia[0-3]", None),
        ("gpu:2", "Name=gpu File=/dev/nvidia0\nName=gpu File=/dev/nvidia1", "File=/dev/nvidia[0-1]."),
        ("gpu:1", "AutoDetect=nvml\nName=gpu File=/dev/nvidia0", "AutoDetect record counts as one"),
        ("gpu:3g.20gb:8,gpu:1g.5gb:16", "AutoDetect=nvml", None),
        ("mps:800", "Name=mps Count=400", None),
        ("scratch:no_consume:2K", "Name=scratch Count=2048 Flags=CountOnly", None),
        ("gpu:0", "", "Name=gpu"),
        ("fpga:1", "AutoDetect=nvml", "Name=fpga"),
        ("gpu:h100:1", "Name=gpu Type=a100 File=/dev/nvidia0", "Type=h100"),
        ("gpu:8", "Name=gpu File=/dev/nvidia[0-3]", "more than the 4"),
        ("gpu:1", "Name=gpu", "needs File, MultipleFiles or AutoDetect"),
        ("gpu:1", "Name=gpu File=/dev/a MultipleFiles=/dev/b,/dev/c", "Keep one"),
        ("mps:1", "Name=mps\nAutoDetect=off", "needs a Name"),
        ("mps:1", "Name=mps Count=lots", "whole number"),
    ],
)
def test_gres_must_be_backed_by_sound_records(declared, records, fault):
    messages = [objection.message for objection in check(NODE_GROUP, f"Gres={declared}", "26.05", records)]
    assert [fault in message for message in messages] == ([True] if fault else [])


@pytest.mark.parametrize(
    "text",
    [
        "PriorityFlags=NORMAL_TRES",
        "PrologFlags=Hold",
        "SlurmctldParameters=disable_stepmgr",
        "SchedulerParameters=hold_on_prolog_fail",
        "SchedulerParameters=no_bf_continue",
        "CommunicationParameters=DisableIPv6",
        "LaunchParameters=enable_send_gids",
        "MaxJobAge=5",
        "AccountingStorageType=accounting_storage/slurmdbd",
        "SrunProlog=/a",
    ],
)
def test_neither_the_opposite_nor_another_setting_is_suggested(text):
    (objection,) = check(CLUSTER, text)
    assert "Did you mean" not in objection.message


@settings(max_examples=25, deadline=None)
@given(st.text("0123456789,:-=[]/.kx \u00b2\u0666", max_size=12) | st.text(max_size=8))
def test_a_refusal_always_names_its_setting_whatever_the_value(value):
    for setting in SETTINGS:
        objections = check_settings(setting.scope, {setting.name: value}, Context("26.05", "SMALL"))
        assert all(setting.name in objection.message for objection in objections if objection.refused)


@pytest.mark.parametrize("name", ["PowerParameters", "SbcastParameters", "SchedulerPort"])
def test_a_name_that_slurm_has_dropped_is_no_misspelling(name):
    for scope in (CLUSTER, NODE_GROUP):
        [objection] = check_settings(scope, {name: "1"}, Context())
        assert "is a real Slurm setting" in objection.message


def test_scontrols_word_for_unset_is_doubted_where_it_is_typed():
    [objection] = check_settings(CLUSTER, {"Licenses": "(null)"}, Context())
    assert "scontrol prints (null) for an unset Licenses" in objection.message
