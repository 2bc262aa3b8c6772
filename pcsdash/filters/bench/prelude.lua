-- Turns a fresh Lua state into what a CLI filter sees, then serves the bench's calls (see process.py).
-- It runs under Lua 5.1, 5.3 and 5.4. The script can replace any global or library function, so
-- everything used after it starts is held in a local, and strings' methods are never used.

local G = _G
local error, pcall, rawget, select, setmetatable = error, pcall, rawget, select, setmetatable
local tonumber, tostring, type, xpcall = tonumber, tostring, type, xpcall
local concat, unpack = table.concat, table.unpack or unpack
local find, format, sub = string.find, string.format, string.sub
local read, write, flush, exit = io.read, io.write, io.flush, os.exit
local compile, compile_string = load, loadstring

local OUT_OF_MEMORY = 3

-- Talking to the bench

local function ask(...)
  local count, fields = select("#", ...), { ... }
  write(count, "\n")
  for i = 1, count do
    if fields[i] == nil then write("-1\n") else write(#fields[i], "\n", fields[i]) end
  end
  flush()
  count, fields = tonumber(read("*l") or exit(0)), {}
  for i = 1, count do
    local length = tonumber(read("*l"))
    -- read(0) would wait for the next byte, to tell whether the pipe has closed.
    if length == 0 then fields[i] = "" elseif length > 0 then fields[i] = read(length) end
  end
  return fields, count
end

local function ask_one(...) return ask(...)[1] end

-- The bench ends the process instead of answering.
local function needs_node(name)
  return function() ask("needs_node", name) end
end

local function as_text(value)
  if type(value) == "string" or type(value) == "number" then return value .. "" end
end

local function check_text(value)
  return as_text(value) or error("bad argument (string expected, got " .. type(value) .. ")", 3)
end

-- Running out of memory is an ordinary error in Lua. A real node would have had more memory, so
-- every function that catches errors must pass this one on.

local function checked(ok, ...)
  local problem = ...
  if not ok and type(problem) == "string" and find(problem, "not enough memory", 1, true) then
    exit(OUT_OF_MEMORY)
  end
  return ok, ...
end

local function checking(catcher)
  return catcher and function(...) return checked(catcher(...)) end
end

-- The standard library: only what is named here survives.

local function only(name, allowed)
  local library = {}
  for key, value in pairs(G[name]) do
    if type(value) == "function" then library[key] = needs_node(name .. "." .. key) end
  end
  for key, value in pairs(allowed) do library[key] = value end
  return library
end

local function noted(name, call)
  local reported = false
  return function(...)
    if not reported then reported = ask("varies", name) end
    return call(...)
  end
end

local function printer(stream)
  return function(...)
    local parts = { ... }
    for i = 1, select("#", ...) do parts[i] = check_text(parts[i]) end
    ask("output", concat(parts))
    return stream
  end
end

local function terminal(name)
  local stream = setmetatable({}, { __index = function(_, key) needs_node(name .. ":" .. tostring(key))() end })
  local print_parts = printer(stream)
  stream.write = function(_, ...) return print_parts(...) end
  stream.flush = function() return stream end
  stream.setvbuf = function() return true end
  return stream
end

-- Lua does not verify bytecode, which could therefore reach the process's memory.
local function source_only(compiler)
  return compiler and function(chunk, ...)
    local text = chunk
    if type(chunk) == "function" then
      local pieces = {}
      for piece in chunk do
        if piece == "" then break end
        pieces[#pieces + 1] = piece
      end
      text = concat(pieces)
    end
    if type(text) == "string" and sub(text, 1, 1) == "\27" then needs_node("load on compiled code")() end
    if type(chunk) == "function" then return checked((compile_string or compile)(text, ...)) end
    return checked(compiler(chunk, ...))
  end
end

-- The node's files, commands and modules, as the test describes them. Nothing real is opened or run.

local function from_node(kind, name, call) return ask_one("node", kind, check_text(name), call) end

local function no_such_file(path) return path .. ": No such file or directory" end

local function reader(name, text, close)
  local at = 1
  local function take(last, skipped)
    local piece = sub(text, at, last)
    at = last + 1 + skipped
    return piece
  end
  local function read_one(how)
    if type(how) == "number" then return at <= #text and take(at + how - 1, 0) or nil end
    local _, _, star, letter = find(check_text(how), "^(%*?)(.?)")
    if star == "" and compile_string then error("bad argument #1 to 'read' (invalid option)", 3) end
    if letter == "a" then return take(#text, 0) end
    if letter == "n" then
      local _, last, digits = find(text, "^%s*([-+]?[%d.]+)", at)
      at = (last or at - 1) + 1
      return digits and tonumber(digits)
    end
    if letter ~= "l" and (letter ~= "L" or compile_string) then
      error("bad argument #1 to 'read' (invalid format)", 3)
    end
    if at > #text then return nil end
    local newline = find(text, "\n", at, true) or #text + 1
    if letter == "L" then return take(newline, 0) end
    return take(newline - 1, 1)
  end
  local file = setmetatable({}, { __index = function(_, key) needs_node(name .. ":" .. tostring(key))() end })
  function file.read(_, ...)
    local results, count = { ... }, select("#", ...)
    if count == 0 then return read_one("*l") end
    for i = 1, count do results[i] = read_one(results[i]) end
    return unpack(results, 1, count)
  end
  function file.lines(_, how) return function() return read_one(how or "*l") end end
  function file.flush() return true end
  file.close, file.setvbuf = close or file.flush, file.flush
  return file
end

local function open(path, mode)
  local text = from_node("files", path, "io.open")
  if not text then return nil, no_such_file(path), 2 end
  local file = reader("a file", text)
  if find(mode or "r", "^[wa]") then file.write = function() return file end end -- and thrown away
  return file
end

local function popen(command, mode)
  if (mode or "r") ~= "r" then needs_node("io.popen for writing")() end
  local output = from_node("commands", command, "io.popen")
  return reader("a pipe", output or "", function()
    if compile_string then return true end -- Lua 5.1 does not give the exit status.
    if output then return true, "exit", 0 end
    return nil, "exit", 127
  end)
end

local function lines(path, how)
  if path == nil then needs_node("io.lines on standard input")() end
  local text = from_node("files", path, "io.lines") or error(no_such_file(path), 2)
  return reader("a file", text):lines(how)
end

local compile_source = source_only(compile_string or compile)

local function load_file(path, call)
  if path == nil then needs_node(call .. " on standard input")() end
  local text = from_node("files", path, call)
  if not text then return nil, "cannot open " .. no_such_file(path) end
  return compile_source(text, "@" .. path)
end

local function run_chunk(argument, chunk, problem)
  if not chunk then error(problem, 0) end
  return chunk(argument)
end

local required = {}

local function require_module(name)
  if required[name] == nil then
    local source = from_node("modules", name, 'require("' .. tostring(name) .. '")')
    if not source then error("module '" .. name .. "' not found:", 2) end
    required[name] = run_chunk(name, compile_source(source, "@" .. name)) or true
  end
  return required[name]
end

local stdout = terminal("io.stdout")
local replaced = {
  debug = only("debug", { traceback = debug.traceback }),
  io = only("io", {
    close = function(file) return (file or stdout):close() end,
    flush = stdout.flush,
    lines = lines,
    open = open,
    popen = popen,
    stderr = terminal("io.stderr"),
    stdin = terminal("io.stdin"),
    stdout = stdout,
    write = printer(stdout),
  }),
  os = only("os", {
    clock = noted("os.clock", os.clock),
    date = noted("os.date", os.date),
    difftime = os.difftime,
    getenv = function(name) return ask_one("getenv", check_text(name)) end,
    time = noted("os.time", os.time),
  }),
  package = setmetatable(only("package", { path = "", cpath = "" }), {
    __index = function(_, key) needs_node("package." .. tostring(key))() end,
  }),
  dofile = function(path) return run_chunk(nil, load_file(path, "dofile")) end,
  loadfile = function(path) return load_file(path, "loadfile") end,
  module = module and needs_node("module"),
  newproxy = newproxy and needs_node("newproxy"),
  require = require_module,
  load = source_only(load),
  loadstring = source_only(loadstring),
  pcall = checking(pcall),
  xpcall = function(body, handler, ...)
    return checked(xpcall(body, function(problem) return handler(select(2, checked(false, problem))) end, ...))
  end,
  print = function(...)
    local parts = { ... }
    for i = 1, select("#", ...) do parts[i] = tostring(parts[i]) end
    ask("output", concat(parts, "\t"))
  end,
  -- A finaliser hides its errors, and could run in the middle of a message to the bench.
  setmetatable = function(target, meta)
    if type(meta) == "table" and (rawget(meta, "__gc") ~= nil or rawget(meta, "__close") ~= nil) then
      needs_node("setmetatable with __gc or __close")()
    end
    return setmetatable(target, meta)
  end,
}
coroutine.resume, coroutine.close = checking(coroutine.resume), checking(coroutine.close)
math.random = noted("math.random", math.random)

for name in string.gmatch([[
  _G _VERSION assert bit32 collectgarbage coroutine error gcinfo getfenv getmetatable ipairs math next pairs
  rawequal rawget rawlen rawset select setfenv string table tonumber tostring type unpack utf8 warn
]], "%S+") do
  replaced[name] = G[name]
end
for name in string.gmatch("coroutine debug io math os package string table", "%S+") do
  required[name] = replaced[name]
end
for name in replaced.pairs(G) do G[name] = nil end
for name, value in replaced.pairs(replaced) do G[name] = value end

-- Slurm's own tables

-- Every number that Slurm hands to Lua is a float, which Lua 5.3 and later print as 90.0.
local function float(text) return tonumber(text) + 0.0 end

local options_meta = {
  __index = function(_, name)
    name = check_text(name)
    if name == "argv" then return (ask("argv")) end
    if name == "spank" or name == "spank_job_env" then
      ask("spank")
      return {}
    end
    return ask_one("get", name)
  end,
  __newindex = function(_, name, value) ask("set", check_text(name), check_text(value)) end,
}

local function log(level, text) ask("log", level, as_text(text) or "(null)") end

local function logger(level)
  return function(...)
    local ok, text = checked(pcall(format, ...))
    if not ok then error("string.format: " .. tostring(text), 2) end
    log(level, text)
  end
end

local stored = {}
local slurm = {
  error = function(text) log("error", text) end,
  log = function(level, text) log((tonumber(level) or 0) > 0 and "debug" or "info", text) end,
  log_error = logger("error"),
  log_info = logger("info"),
  log_verbose = logger("debug"),
  log_debug = logger("debug"),
  log_debug2 = logger("debug"),
  log_debug3 = logger("debug"),
  log_debug4 = logger("debug"),
  cli_store = function(key, text) stored[tonumber(key) or 0] = check_text(text) end,
  cli_retrieve = function(key) return stored[tonumber(key) or 0] end,
  json_env = function() return ask_one("json_env") end,
  json_cli_options = function(options)
    if type(options) ~= "table" then needs_node("slurm.json_cli_options without the options")() end
    return ask_one("json_options")
  end,
  time_str2mins = function(text) return float(ask_one("minutes", as_text(text) or "")) end,
}

local members, count = ask("members")
for i = 1, count, 3 do
  local name, kind, value = members[i], members[i + 1], members[i + 2]
  if kind == "number" then
    slurm[name] = float(value)
  elseif kind == "text" then
    slurm[name] = value
  elseif kind == "needs_node" then
    slurm[name] = needs_node("slurm." .. name)
  else
    slurm[name] = function()
      ask("missing", name)
      error(value, 2)
    end
  end
end
G.slurm = setmetatable(slurm, { __index = function(_, name) ask("missing", tostring(name)) end })

-- The bench's calls

local calls = {}

function calls.load(source)
  local chunk, problem = checked((compile_string or compile)(source, "@cli_filter.lua", "t"))
  if not chunk then error(problem, 0) end
  return chunk()
end

function calls.is_function(name) return type(G[name]) == "function" and 1 or 0 end

function calls.slurm_cli_setup_defaults()
  return G.slurm_cli_setup_defaults(setmetatable({}, options_meta))
end

function calls.slurm_cli_pre_submit(offset)
  return G.slurm_cli_pre_submit(setmetatable({}, options_meta), float(offset))
end

function calls.slurm_cli_post_submit(offset, job, step)
  return G.slurm_cli_post_submit(float(offset), float(job), float(step))
end

local function serve()
  local call = ask("ready")
  while true do
    local ok, value = checked(pcall(calls[call[1]], unpack(call, 2)))
    if not ok then
      call = ask("raised", as_text(value) or "an error value of type " .. type(value))
    elseif as_text(value) and tonumber(value) then
      call = ask("returned_number", format("%.17g", tonumber(value)))
    else
      local plain = value == nil or type(value) == "boolean"
      call = ask("returned_other", plain and tostring(value) or "a " .. type(value))
    end
  end
end

checked(pcall(serve))
