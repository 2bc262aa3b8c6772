"""A script stays inside the bench, and within its limits."""

import resource

import pytest

from pcsdash.filters import bench
from pcsdash.filters.bench import process

CALLBACKS = """
function slurm_cli_setup_defaults() return 0 end
function slurm_cli_post_submit() return 0 end
function slurm_cli_pre_submit(options) do %s end return 0 end
"""
BOMB = 'local kept, block = {}, string.rep("x", 2^20) for i = 1, 1e9 do kept[i] = i .. block end'


def run(body, lua="5.4"):
    return bench.run((CALLBACKS % body).encode(), bench.Submission(lua_version=lua))


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@pytest.mark.parametrize(
    ("body", "lua", "seconds"),
    [
        ("while true do pcall(function() while true do end end) end", "5.4", 2),
        ("while true do end", "5.1", 1),
        ('string.find(string.rep("a", 5000), string.rep("a*", 20) .. "b")', "5.4", 1),
    ],
)
def test_endless_work_is_stopped_at_the_time_limit(body, lua, seconds, monkeypatch):
    if seconds != 2:  # The first case shows the real limit. The others need not wait so long.
        monkeypatch.setattr(process, "CPU_SECONDS", seconds)
    before = children_cpu_seconds()

    result = run(body, lua)

    assert (result.verdict, result.warnings) == (
        "unknown",
        [f"The script exceeded the bench's time limit of {seconds} s."],
    )
    # CPU time does not grow with the machine's load. The kernel checks the limit only at its ticks.
    assert children_cpu_seconds() - before < seconds + 0.9


@pytest.mark.parametrize("lua", ["5.1", "5.4"])
@pytest.mark.parametrize(
    "body",
    [
        BOMB,
        f"pcall(function() {BOMB} end)",
        f'xpcall(function() {BOMB} end, function() return "fine" end)',
        f"coroutine.resume(coroutine.create(function() {BOMB} end))",
        'pcall(string.rep, string.rep("x", 2^20), 200)',
    ],
)
def test_running_out_of_memory_is_unknown_however_it_is_caught(body, lua):
    result = run(body, lua)

    assert result.verdict == "unknown"
    assert result.warnings == ["The script exceeded the bench's memory limit of 128 MB."]


def test_a_script_may_use_a_good_part_of_the_memory_limit():
    assert run('local kept = {} for i = 1, 40 do kept[i] = ("x"):rep(2^10):rep(2^10) end').warnings == []


@pytest.mark.parametrize(
    "body", ["while true do print(1) end", 'while true do print(string.rep("x", 1e6)) end']
)
def test_endless_output_is_stopped(body):
    result = run(body)

    assert result.verdict == "unknown"
    assert "limit" in result.warnings[0]


@pytest.mark.parametrize("lua", ["5.1", "5.4"])
@pytest.mark.parametrize(
    ("call", "name"),
    [
        ('io.open(path, "w")', "io.open"),
        ("io.lines(path)", "io.lines"),
        ("io.stdin:read()", "io.stdin:read"),
        ('io.popen("touch " .. path)', "io.popen"),
        ('os.execute("touch " .. path)', "os.execute"),
        ("os.exit(0)", "os.exit"),
        ("dofile(path)", "dofile"),
        ('require("posix")', 'require("posix")'),
        ("package.loaded.io.open(path)", "package.loaded"),
        ("debug.getregistry()", "debug.getregistry"),
        ("(loadstring or load)(string.dump(function() end))", "compiled code"),
        ("(loadstring or load)('io.open(...)')(path, 'w')", "io.open"),
        ('slurm.get_qos_priority("low")', "slurm.get_qos_priority"),
    ],
)
def test_a_call_that_needs_the_node_is_unknown_and_named_even_inside_pcall(call, name, lua, tmp_path):
    result = run(f'local path = "{tmp_path}/made" pcall(function() {call} end)', lua)

    assert result.verdict == "unknown"
    assert name in result.warnings[0]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("lua", bench.LUA_VERSIONS)
def test_nothing_that_a_script_can_reach_is_a_file_or_a_python_object(lua):
    result = run(
        """
        local seen = {}
        local function walk(value, name)
          if type(value) == "userdata" or name == "python" then print(name) end
          if type(value) ~= "table" or seen[value] then return end
          seen[value] = true
          walk(getmetatable(value), name)
          for key, inner in pairs(value) do walk(inner, key) end
        end
        walk({ _G, options, getmetatable(""), getfenv and getfenv(print) })
        """,
        lua,
    )

    assert (result.verdict, result.messages) == ("accepted", ())


def test_a_script_that_replaces_the_standard_library_does_not_upset_the_bench():
    result = run('string.format, string.find, tostring, type, select = nil options.qos = "low" return -1')

    assert (result.verdict, result.options) == ("rejected", {"qos": "low"})
