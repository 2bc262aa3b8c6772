import pytest

from pcsdash.filters import bench
from pcsdash.filters.starters import STARTERS


def script(body):
    return f"""function slurm_cli_setup_defaults(options) return slurm.SUCCESS end
function slurm_cli_pre_submit(options, offset) do {body} end return slurm.SUCCESS end
function slurm_cli_post_submit() return slurm.SUCCESS end
"""


def run(source, line="", job_script="", environment=None, slurm="25.11", lua="5.4"):
    words = bench.split_command_line(line)
    return bench.run(source.encode(), bench.Submission(words, job_script, environment or {}, slurm, lua))


def output(result):
    return [message.text for message in result.messages if message.level == "output"]


def test_current_slurm_has_its_own_spellings():
    result = run(
        script('print(options.time, options["time-min"], options.gres, options.exclusive, options.requeue)'),
        "--gres=gpu:1 --exclusive=topo --requeue=expedite",
    )

    assert output(result) == ["nil\tnil\tgres/gpu:1\ttopo\texpedite"]


def test_changes_are_what_differs_from_an_unfiltered_run():
    source = script('options.time, options.qos, options.account = 90, "low", "same"')

    result = run(source, "sbatch -t 5 -A same : -n2 job.sh")

    assert result.options == {"account": "same", "qos": "low", "time": "01:30:00"}
    assert result.changes[:2] == (
        bench.Change(0, "qos", None, "low"),
        bench.Change(0, "time", "00:05:00", "01:30:00"),
    )
    assert result.components[1]["ntasks"] == "2"


@pytest.mark.parametrize(
    ("body", "slurm", "warning"),
    [
        ('error("oops")', "25.11", "run-time error"),
        ("return nil", "25.11", "returned nil"),
        ("return false", "25.11", "returned false"),
        ('slurm.log_user("no") return slurm.ERROR', "25.05", "slurm.log_user never works"),
        ('slurm.log_user("no") return slurm.ERROR', "25.11", "slurm.log_user never works"),
        ('if false then slurm.log_user("no") end', "25.11", "slurm.log_user never works"),
        ("return slurm.REJECT", "25.11", "no slurm.REJECT"),
        ('options.time = "soon"', "25.11", 'refuses "soon" for time'),
        ('options.hold = "no"', "25.11", "Any value turns hold on"),
    ],
)
def test_a_job_that_gets_through_by_accident_is_accepted_with_a_warning(body, slurm, warning):
    result = run(script(body), "--mem=1G", slurm=slurm)

    assert result.verdict == "accepted"
    assert warning in " ".join(result.warnings)


def test_options_that_the_user_put_in_conflict_are_not_the_scripts_fault():
    result = run(script(""), "--mem=1G --mem-per-cpu=1G --gpus-per-task=1")

    assert result.verdict == "accepted"
    assert result.warnings == [
        "The script lets the job through, but sbatch refuses it: "
        "--mem and --mem-per-cpu are mutually exclusive."
    ]


@pytest.mark.parametrize(
    ("body", "note"),
    [
        ('if slurm.CLUSTER_NAME == "prod" then return slurm.ERROR end', "Set SLURM_CLUSTER_NAME"),
        ('options["gpu-bind"] = "nearest"', 'does not check "nearest" for gpu-bind'),
    ],
)
def test_what_the_bench_made_up_or_did_not_check_brings_a_note(body, note):
    assert note in run(script(body)).notes[0]


def test_the_callbacks_numbers_are_floats_as_in_slurm():
    source = script('options.comment = "part" .. offset') + "slurm_cli_post_submit = print"

    result = run(source)

    assert (result.options, output(result)) == ({"comment": "part0.0"}, ["0.0\t1000.0\t4294967294.0"])


def test_an_exported_variable_loses_its_quotes():
    assert bench.read_environment(['export A="b c"', "export B=", 'C="d"']) == {
        "A": "b c",
        "B": "",
        "C": '"d"',
    }
    with pytest.raises(bench.SubmissionError, match="one shell word"):
        bench.read_environment(["export A=1 B=2"])


def test_a_flood_of_messages_does_not_push_out_the_reason_for_the_verdict():
    result = run(script('for i = 1, 300 do print(i, options["x" .. i]) end error("oops")'))

    assert len(result.messages) < 260
    assert "run-time error" in result.warnings[-1]


def test_a_missing_callback_is_named():
    result = run(script("").replace("post_submit", "postsubmit"))

    assert result.verdict == "broken"
    assert "slurm_cli_post_submit" in result.warnings[0]


def test_wrong_option_names_are_pointed_out_even_in_a_branch_not_taken():
    source = script("""
        local limit = options["time" .. "_limit"]
        if false then options.partiton = "options.in_a_string" end -- options.in_a_comment
        """)

    assert run(source).warnings == [
        'Slurm has no option "partiton": it reads as nil, and setting it does nothing. '
        'Did you mean options["partition"]?',
        'Slurm has no option "time_limit": it reads as nil, and setting it does nothing. '
        'Did you mean options["time"]?',
    ]


def test_getenv_reads_the_given_environment_and_never_the_real_one(monkeypatch):
    monkeypatch.setenv("SECRET", "real")
    source = script('print(os.getenv("USER"), os.getenv("SECRET"), slurm.json_env())')

    result = run(source, environment={"USER": "operator", "SLURM_CONF": "hidden"})

    assert output(result) == ['operator\tnil\t{"USER":"operator"}']
    assert "$SECRET" in result.notes[0]


def test_a_value_whose_spelling_is_not_known_stops_only_a_script_that_reads_it():
    assert run(script(""), "--begin=01/02/40").verdict == "accepted"
    result = run(script("local begin = options.begin"), "--begin=01/02/40")

    assert result.verdict == "unknown"
    assert "--begin=01/02/40" in result.warnings[0]


def test_an_error_code_that_the_bench_does_not_list_is_not_guessed():
    assert run(script("return slurm.ESLURM_INVALID_QOS")).verdict == "rejected"
    assert run(script("return slurm.ESLURM_NO_SUCH_THING")).verdict == "unknown"


def test_post_submit_cannot_change_the_verdict():
    result = run(script("") + 'function slurm_cli_post_submit() io.open("/var/log/jobs", "a") end')

    assert result.verdict == "accepted"
    assert "io.open" in result.warnings[0]


def test_a_script_that_depends_on_the_lua_version_is_flagged():
    source = script("return table.unpack({slurm.ERROR})")

    result = run(source, lua=None)

    assert result.verdict == "rejected"
    assert result.warnings == [
        "This is with Lua 5.4. Where Slurm was built with Lua 5.1, the script gets the verdict accepted. "
        "slurm_cli_pre_submit raised a run-time error, so Slurm skips the rest of it "
        "and lets the job through. cli_filter.lua:2: attempt to call field 'unpack' (a nil value)"
    ]


@pytest.mark.parametrize(("lua", "verdict"), [(None, "broken"), ("5.1", "broken"), ("5.4", "accepted")])
def test_a_bom_breaks_a_script_unless_the_lua_is_known_to_skip_it(lua, verdict):
    result = run("\ufeff" + script(""), lua=lua)

    assert result.verdict == verdict
    assert "byte order mark" in result.warnings[0]


def test_bytes_that_are_not_utf8_are_shown_as_replacements():
    result = run(script('options.comment = "a\\255\\0b" print(options.comment == "a\\255", "\\254")'))

    assert (result.options, output(result)) == ({"comment": "a\ufffd"}, ["true\t\ufffd"])


@pytest.mark.parametrize(
    ("job_script", "warning"),
    [
        ("#!/bin/sh\r\n#SBATCH -A a\r\n", "DOS line breaks"),
        ("\ufeff#!/bin/sh\n#SBATCH -A a", "byte order mark"),
        ("#SBATCH -A a", "does not start with #!"),
        ("#!/bin/sh\n#SBATCH -A a\nmodule load x\n#SBATCH -A b", "ignores line 4"),
    ],
)
def test_a_job_script_that_sbatch_would_not_read_as_meant_brings_a_warning(job_script, warning):
    result = run(script(""), job_script=job_script)

    assert result.options == {"account": "a"}
    assert warning in result.warnings[0]


def test_a_carriage_return_alone_ends_no_line_of_a_job_script():
    assert run(script(""), job_script="#!/bin/sh\ntr -d '\r' <in\n").warnings == []
    with pytest.raises(bench.SubmissionError, match="CR alone"):
        run(script(""), job_script="#!/bin/sh\r#SBATCH -A a\r")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sbatch --time=1h", "refuses --time=1h"),
        ("sbatch --partiton=a", "Did you mean --partition"),
        ("sbatch \u2013time=5", "typographic dash"),
        ("sbatch -J 'open", "no closing quotation"),
        ("qsub -A a", "not qsub"),
        ("USER=a sbatch -A a", "environment"),
        ("srun --array=1-2 true", "no option --array"),
    ],
)
def test_a_faulty_command_line_is_refused_with_its_cause(line, cause):
    with pytest.raises(bench.SubmissionError, match=cause):
        run(script(""), line)


@pytest.mark.parametrize(
    ("name", "line", "environment", "changes"),
    [
        ("time-limit", "sbatch job.sh", {}, {"time": "01:00:00"}),
        ("time-limit", "sbatch -t 2-0 job.sh", {}, {}),
        ("time-limit", "salloc -t 2-0:1", {}, {"time": "2-00:00:00"}),
        ("time-limit", "$ sbatch \\\n -t 0 job.sh", {}, {"time": "2-00:00:00"}),
        ("time-limit", "srun true", {"SLURM_JOB_ID": "7"}, {}),
        ("gpu-queue", "sbatch --gres=nvme:1,gpu:a100:2", {}, {"partition": "gpu"}),
        ("gpu-queue", "srun -G1 true", {}, {"partition": "gpu"}),
        ("gpu-queue", "sbatch --gres=gpu:0,gpumem:4", {}, {}),
        ("gpu-queue", "sbatch -G1 -p mine", {}, {}),
        ("require-account", "srun true", {"SLURM_JOB_ID": "7"}, {}),
    ],
)
def test_the_starters_change_only_what_they_should(name, line, environment, changes):
    result = run(STARTERS[name].source, line, environment=environment, lua=None)

    assert (result.verdict, result.warnings) == ("accepted", [])
    assert {change.option: change.after for change in result.changes} == changes


def test_the_verdict_names_what_to_say_about_the_node():
    result = run(script('if io.open("/etc/site/closed") then return slurm.ERROR end'))

    assert result.verdict == "unknown"
    assert '{"files": {"/etc/site/closed": "its text"}}' in result.warnings[0]


def test_the_lua_5_1_warning_names_the_first_error():
    source = script('label = table.unpack({"x"}) return slurm.ERROR')
    source += 'function slurm_cli_post_submit() slurm.log_info("sent %s", label) end'

    assert "field 'unpack'" in bench.run(source.encode(), bench.Submission()).warnings[-1]


def test_an_option_of_pyxis_is_not_taken_for_a_slip():
    with pytest.raises(bench.SubmissionError, match=r"--container-image\. Leave out the options of SPANK"):
        bench.run(script("").encode(), bench.Submission(["srun", "--container-image=/a.sqsh", "true"]))
