import pytest

from pcsdash.slurm import job_submit
from pcsdash.slurm.job_submit import check_source

SOUND = """\
LONGEST = 48 * math.floor(60.5)
QUEUES = {name: "%s-queue" % name for name in "gpu cpu".split()}

def slurm_job_submit(job_desc, part_list, submit_uid):
    names = sorted([each["name"] for each in part_list], key=lambda name: len(name))
    if job_desc["time_limit"] == slurm.NO_VAL or too_long(job_desc):
        log.user("Give a time limit for {}".format(names))
        return slurm.REJECT_JOB
    return slurm.ACCEPT_JOB

def too_long(job):
    return job.get("time_limit") > LONGEST and True

def slurm_job_modify(job_desc, job_rec, part_list, modify_uid):
    return slurm.ACCEPT_JOB
"""


@pytest.mark.parametrize(
    "source",
    [SOUND, SOUND.replace("\n", "\r\n") + 'print("loaded")', SOUND.replace("    ", "\t")],
    ids=["plain", "crlf", "tabs"],
)
def test_a_sound_script_passes_in_silence(source):
    assert check_source(source) == []


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (SOUND.replace("submit_uid):", "submit_uid)"), "syntax error on line 4"),
        (SOUND + "    while True:\n        pass\n", "syntax error on line 16"),
        (SOUND.replace("slurm_job_modify", "slurm_job_modfy"), "must define slurm_job_modify("),
        (SOUND.replace("job_rec, ", ""), "must define slurm_job_modify("),
        (SOUND + "slurm_job_submit = 1", "slurm_job_submit"),
        (SOUND.replace("slurm.REJECT_JOB", "slurm.ERROR"), "slurm.ERROR on line 8, which only Lua has"),
        ('load("other.star", "rule")\n' + SOUND, "one file"),
        (SOUND + "BAD = 1 // 0", "does not load"),
    ],
    ids=range(8),
)
def test_what_aws_documents_as_wrong_is_refused(source, cause):
    assert any(each.refused and cause in each.message for each in check_source(source))


@pytest.mark.parametrize(
    ("source", "doubt"),
    [
        (SOUND.replace("> LONGEST", "> LONGST"), "LONGST on line 12"),
        (SOUND.replace("log.user", "log.usr"), "log.usr on line 7"),
        (SOUND + "UNSET = slurm.NO_VAL16", "slurm.NO_VAL16 on line 16"),
        (SOUND + "SINE = math.sin(1)", "math.sin on line 16"),
        (
            SOUND + "SLOW = [0 for a in range(99999) for b in range(99999) if a < 0]",
            "could not be loaded within",
        ),
    ],
    ids=range(5),
)
def test_what_aws_does_not_settle_is_only_a_warning(source, doubt, monkeypatch):
    monkeypatch.setattr(job_submit, "CPU_SECONDS", 2)
    objections = check_source(source)
    assert not any(each.refused for each in objections)
    assert doubt in objections[0].message
