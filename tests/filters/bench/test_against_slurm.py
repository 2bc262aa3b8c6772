"""The bench against the real sbatch, srun and salloc."""

import random

import pytest

from pcsdash.filters.bench.catalogue import catalogue
from pcsdash.filters.bench.constants import constants
from pcsdash.filters.starters import STARTERS


def script(pre_submit="", setup_defaults="", top=""):
    return f"""{top}
function slurm_cli_setup_defaults(options, early) do {setup_defaults} end return slurm.SUCCESS end
function slurm_cli_pre_submit(options, offset) do {pre_submit} end return slurm.SUCCESS end
function slurm_cli_post_submit() return slurm.SUCCESS end
"""


def generated_times_and_sizes(count):
    chance = random.Random(2205)
    for _ in range(count):
        shape = chance.choice(["{m}", "{m}:{s}", "{h}:{m}:{s}", "{d}-{h}", "{d}-{h}:{m}", "{d}-{h}:{m}:{s}"])
        time = shape.format(
            d=chance.randrange(5), h=chance.randrange(60), m=chance.randrange(3000), s=chance.randrange(100)
        )
        number = chance.choice(
            [chance.randrange(9000), 1024 * chance.randrange(9), 2 ** chance.randrange(22)]
        )
        yield time, f"{number}{chance.choice(['', 'K', 'm', 'M', 'g', 'G', 'GB', 'T'])}"


@pytest.mark.parametrize(("time", "size"), list(generated_times_and_sizes(25)))
def test_generated_times_and_sizes_get_slurms_spelling_and_verdict(compare, time, size):
    source = script(f"""
        print(options.time, options.mem, slurm.time_str2mins("{time}"))
        options["time-min"], options.tmp = "{time}", "{size}"
        if slurm.time_str2mins(options.time) > 2880 then return slurm.ERROR end""")

    assert compare(source, f"sbatch --time={time} --mem={size}") in ("accepted", "rejected")


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        (script("return 0"), "accepted"),
        (script("return 1"), "rejected"),
        (script("return slurm.ERROR"), "rejected"),
        (script("return slurm.ESLURM_INVALID_ACCOUNT"), "rejected"),
        (script('return "1"'), "rejected"),
        (script('return "0"'), "accepted"),
        (script("return 0.5"), "accepted"),
        (script("return 2^32"), "rejected"),
        (script("return nil"), "accepted"),
        (script("return false"), "accepted"),
        (script('return "no"'), "accepted"),
        (script("return slurm.REJECT"), "accepted"),
        (script('options.qos = "low" error("oops")'), "accepted"),
        (script("if options.time_limit > 5 then return -1 end"), "accepted"),
        (script('slurm.log_user("no") return -1'), "accepted"),
        (script('slurm.log_error("100% full") return -1'), "accepted"),
        (script('slurm.log_error("%s, %d%%", "full", 100) slurm.log_info("bye") return -1'), "rejected"),
        (script("options.account = nil return -1"), "accepted"),
        (script("options.hold = true return -1"), "accepted"),
        (script('options.ntasks = "many"'), "rejected"),
        (script('options.time, options.mem = "soon", "lots"'), "accepted"),
        (script('options.hold, options.foo, options.pty, options.wrap = "no", 1, 1, "x"'), "accepted"),
        (script('options.time, options.nice, options["mail-type"] = 120 / 2, -5, "fail"'), "accepted"),
        (script("for name in pairs(options) do return -1 end"), "accepted"),
        (
            script('slurm.cli_store(2, "kept") print(slurm.cli_retrieve(2), slurm.cli_retrieve(1))'),
            "accepted",
        ),
        (script("print(slurm.json_cli_options(options), options.argv[1], options.type)"), "accepted"),
        (
            script('local m = slurm.time_str2mins print(m(), m("x"), m(-1), options.type)'),
            "accepted",
        ),
        (script("print(table.unpack({1})) return -1"), "accepted"),
        (script(setup_defaults="print(early, options.time, options.mem, options.partition)"), "accepted"),
        (script(setup_defaults='options.partition, options.time, options.qos = "p", 9, "q"'), "accepted"),
        (script(setup_defaults="return slurm.ERROR"), "rejected"),
        (script(setup_defaults='error("oops")'), "accepted"),
        (script(top="#!/usr/bin/lua"), "accepted"),
        (script("return -1").replace("\n", "\r\n"), "rejected"),
        (script(top="-- 作业过滤器"), "accepted"),
        (script(top="\ufeff"), "broken"),
        (script(top="if then"), "broken"),
        (script(top="\x1b[32m"), "broken"),
        (script(top='error("at load")'), "broken"),
        (script() + "return 1", "broken"),
        (script() + "return 0", "accepted"),
        (script() + "slurm_cli_post_submit = nil", "broken"),
        (script().replace("function slurm_cli_pre", "local function slurm_cli_pre"), "broken"),
        ("", "broken"),
    ],
    ids=lambda value: value if value.isalpha() else "script",
)
def test_each_way_that_a_script_can_end_gets_slurms_verdict(compare, source, verdict):
    assert compare(source, "sbatch -t 5 --mem 1G -p short --mail-type=end") == verdict


@pytest.mark.parametrize(
    "line",
    [
        "sbatch -Aphysics -p gpu -qlow -J 'a b' --comment='a/\"b\"' -C 'x&y' -Ga100:2 --gpus-per-node=a100:1",
        "sbatch -N2-4 -n 8 -c2 --ntasks-per-node=2 --tasks-per-node=3 --mincpus 2",
        "sbatch -N 2-2 --mem-per-cpu 0 --tmp 1025k --time-min=0",
        "sbatch --gres=gpu:1,nvme:2 --gres-flags=enforce-binding -m block:cyclic",
        "sbatch --gres=none --exclusive --no-requeue -HOk --nice",
        "sbatch -s --requeue --nice=-5 --no-kill=off -vv",
        "sbatch --exclusive=USER --part=debug --accou x",
        "sbatch --mail-type=ALL --mail-type=time_limit_80,foo --signal=B:SIGUSR1@90",
        "sbatch --signal=B:INT@5 --signal=15 --begin=2040-01-02 --deadline=2040-02-03T04:05",
        "sbatch -o none -e err.%j --open-mode=append --array=1-9%2 --kill-on-invalid-dep=yes",
        "sbatch -t 5 -t UNLIMITED -A a -A b",
        "sbatch -A a -p one -t 5 --mem 1G -N2 : -n 2 -p two : -c 4",
        "srun --cpu_bind=none --pty -n2 -l -t 1-0 -D sub",
        "salloc --no-shell --no-bell -N1 --mem=4096",
    ],
)
def test_command_lines_get_slurms_spellings(compare, line):
    source = script(
        """print(offset, options.exclusive, options.requeue, options["ntasks-per-node"], options.bell)"""
    )

    assert compare(source, line) == "accepted"


@pytest.mark.parametrize(
    ("setting", "line", "environment", "verdict"),
    [
        ("mem-per-cpu=1G", "sbatch --mem=4G", {}, "rejected"),
        ("mem-per-cpu=1G", "sbatch", {"SBATCH_MEM_PER_NODE": "4G"}, "accepted"),
        ("mem-per-gpu=1G", "srun -G1 --mem-per-cpu=4G", {}, "rejected"),
        ("cpus-per-gpu=4", "salloc -G1 -c2", {}, "rejected"),
        ("gres=gpu:a100:2,nvme:100G", "sbatch", {}, "accepted"),
        ("gpus-per-task=1", "sbatch -n2", {}, "accepted"),
        ("hint=nomultithread", "sbatch", {}, "accepted"),
        ("gres=gpu:a100:two", "sbatch", {}, "unknown, and Slurm exits"),
        ("gpus-per-task=1", "sbatch", {}, "unknown, and Slurm exits"),
        ("hint=fast", "sbatch", {}, "unknown, and Slurm exits"),
        ("nodes=4-2", "sbatch", {}, "unknown, and Slurm exits"),
        ("nodefile=hosts", "sbatch", {}, "unknown, and Slurm exits"),
        ("switches=0", "sbatch", {}, "unknown, and Slurm exits"),
    ],
)
def test_a_default_that_makes_the_command_exit_is_never_accepted(
    compare, setting, line, environment, verdict
):
    source = script(setup_defaults='options["{}"] = "{}"'.format(*setting.split("=")))

    assert compare(source, line, environment=environment) == verdict


@pytest.mark.parametrize(
    "arguments",
    [
        "-t 1h",
        "-t 1:2:3:4",
        "--mem=1.5G",
        "--mem=4GiB",
        "-N 4-2",
        "-n0",
        "--me=1",
        "--colour",
        "--hold=1",
        "-Z",
    ],
)
def test_what_sbatch_itself_refuses_gets_no_verdict(compare, arguments):
    assert compare(script(), f"sbatch {arguments}") == "refused"


@pytest.mark.parametrize("command", ["sbatch", "srun", "salloc"])
def test_every_unset_option_reads_as_it_does_in_slurm(compare, slurm, command):
    names = [name for name, option in catalogue(command, slurm.version).items() if option.kind != "exit"]
    source = script("".join(f'print("{name}", options["{name}"]) ' for name in names))

    assert {"account", "pty", "wrap"} < set(names)
    assert compare(source, command) == "accepted"


def test_a_refused_mail_type_spoils_the_users_own_only_before_26_05(compare, slurm):
    verdict = compare(script(setup_defaults='options["mail-type"] = "done"'), "sbatch --mail-type=end")

    assert verdict == ("rejected" if slurm.version < "26.05" else "accepted")


def test_the_slurm_table_has_the_same_numbers(compare, slurm):
    source = script("".join(f'print("{name}", slurm.{name}) ' for name in constants(slurm.version)))

    assert compare(source, "sbatch") == "accepted"


# Sound values of the options that no other test here gives one. "-" is the option alone.
VALUES = {
    "sbatch": """
        acctg-freq task=30 | core-spec 2 | thread-spec 2 | cpu-freq 2400000 low-high:ondemand highm1
        | delay-boot 5 1:00:30 | extra-node-info 2:4 | sockets-per-node 2 | get-user-env - | gid 0 | uid 0
        | gpu-bind closest | gpu-freq high,verbose | gres-flags disable-binding multiple-tasks-per-sharing
        | mem-bind verbose,local | oom-kill-step - 0 | priority 5 top | profile all none task,energy
        | propagate - CORE | resv-ports - 4 | segment 8 | stepmgr - | switches 1 2@10 | resources a:1
        | tres-bind gres/gpu:closest | consolidate-segments - | spread-segments - | container-type oci
        | mem-update 10@5 | distribution plane=4 *:block cyclic:block:fcyclic block,Pack
        | signal URG@30 R:USR1 SIGCONT | begin tomorrow""",
    "srun": """
        accel-bind g | bcast - /tmp/x | compress - | immediate - 5 | kill-on-bad-exit - 0 | msg-timeout 30
        | relative 1 | send-libs - | slurmd-debug info | threads 8 | x11 - first | wait-for-children -""",
    "salloc": "kill-command - HUP",
}


@pytest.mark.parametrize(
    ("command", "row"), [(command, row.strip()) for command in VALUES for row in VALUES[command].split("|")]
)
def test_each_option_reads_as_it_does_in_slurm(compare, slurm, command, row):
    name, *values = row.split()
    related = (name, "extra-node-info", "sockets-per-node", "cores-per-socket", "threads-per-core")
    source = script("".join(f'print(options["{each}"]) ' for each in related) + "return slurm.ERROR")
    expected = "rejected" if name in catalogue(command, slurm.version) else "refused"

    for value in values:
        assert compare(source, f"{command} --{name}" + ("" if value == "-" else f"={value}")) == expected


def test_a_described_node_behaves_as_the_real_one(compare, folder):
    node = {
        "files": {"limits": "12 rest\n\nlast", "closed": None, "site.lua": "return { name = ... }"},
        "commands": {"echo physics": "physics\n", "no-such-command": None},
        "modules": {"site": "return { name = ... }", "posix": None},
    }
    for name in ("limits", "site.lua"):
        (folder / name).write_text(node["files"][name])
    source = script("""
        local file = io.open("limits")
        print(file:read("*n", 2)) print(file:read(), file:read("*l"), file:read("*a"))
        print(file:read(), file:close())
        for line in io.lines("limits") do print(line) end
        print(io.open("closed"))
        local pipe = io.popen("echo physics") print(pipe:read("*l"), pipe:close())
        print(io.popen("no-such-command"):read("*a"), require("site").name, dofile("site.lua").name)
        print((pcall(require, "posix")), require("string") == string)""")

    assert compare(source, "sbatch", node=node) == "accepted"


@pytest.mark.parametrize(
    ("directives", "verdict"),
    [
        ("#SBATCH -A script -t 10 # why\n\n  # comment\n#SBATCH --qos=script --mem=2G", "accepted"),
        ("#SBATCH -p a\n #SBATCH -p indented\necho\n#SBATCH -p late", "accepted"),
        ('#SBATCH -J "a \\"b\\"" --comment=\'x\\y#\'#z\n#SBATCH\t--mail-type=end -v', "accepted"),
        ("#SBATCH -p one -N2\n#SBATCH hetjob\n#SBATCH -p two", "accepted"),
        ("\f\n#SBATCH -p a\v-J b", "accepted"),
        ("#SBATCH -J two words", "refused"),
        ("#SBATCH -J two\\ words", "accepted"),
        ('#SBATCH -J "open', "refused"),
        ("#SBATCH --time = 5", "refused"),
    ],
)
def test_the_command_line_beats_the_environment_which_beats_the_job_script(compare, directives, verdict):
    environment = {"SBATCH_ACCOUNT": "env", "SBATCH_QOS": "env", "SBATCH_EXCLUSIVE": "", "SBATCH_WAIT": "0"}
    source = script('print(os.getenv("SBATCH_QOS"), os.getenv("NOT_SET"))')

    assert compare(source, "sbatch -A typed -c 3", directives, environment) == verdict


@pytest.mark.parametrize(
    ("starter", "line", "verdict"),
    [
        (starter, line.removesuffix(" job.sh"), verdict)
        for starter in STARTERS.values()
        for _, line, verdict in starter.cases
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_the_starters_do_in_slurm_what_their_cases_say(compare, starter, line, verdict):
    assert compare(starter.source, line) == verdict
