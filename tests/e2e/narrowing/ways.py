"""The parts from which `random_suites.py` makes its suites."""

# Each way to keep state has its definitions, then what a test may do, and last what it may look
# at. `@` stands for its number, `VALUE` for its source of values, and `KEY` for one of a few keys.
CACHES = """
@functools.lru_cache
def get@(key): return VALUE + key
--- get@.cache_clear() --- get@(KEY)
===
@functools.cache
def get@(): return [VALUE]
--- get@().append(KEY) --- list(get@())
===
memo@ = {}
def get@(key):
    if key not in memo@: memo@[key] = VALUE + key
    return memo@[key]
--- memo@.clear() --- get@(KEY) | sorted(memo@)
===
memo@ = {}
def get@(key, extra):
    if key not in memo@: memo@[key] = VALUE + extra
    return memo@[key]
--- get@("a", KEY) --- get@(KEY, "z")
===
def memoise@(function):
    kept = {}
    def wrapper(key):
        try: return kept[key]
        except KeyError: kept[key] = function(key)
        return kept[key]
    return wrapper
@memoise@
def get@(key): return VALUE + key
--- get@(KEY) --- get@(KEY)
===
only@ = None
class Settings@:
    def __init__(self): self.text, self.more = VALUE, []
def get@():
    global only@
    if only@ is None: only@ = Settings@()
    return only@
--- get@().text = KEY | get@().more.append(KEY) --- get@().text | list(get@().more)
===
class Store@:
    @functools.cached_property
    def text(self): return VALUE
store@ = Store@()
--- vars(store@).pop("text", 0) | store@.text = KEY --- store@.text
===
class Store@:
    def __getattr__(self, name):
        if name.startswith("_"): raise AttributeError(name)
        setattr(self, name, VALUE + name)
        return getattr(self, name)
store@ = Store@()
--- setattr(store@, KEY, "set") --- getattr(store@, KEY)
===
class Store@:
    __slots__ = ("loaded", "text")
    def __init__(self): self.loaded = False
    def load(self): self.text, self.loaded = VALUE, True
    def size(self):
        if not self.loaded: self.load()
        return len(self.text)
    def get(self):
        if not self.loaded: self.load()
        return self.text
store@ = Store@()
--- store@.size() --- store@.get() | store@.loaded
===
def get@(key, kept={}):
    return kept.setdefault(key, VALUE) if key not in kept else kept[key]
--- get@(KEY) --- get@(KEY)
===
def get@():
    if not hasattr(get@, "kept"): get@.kept = VALUE
    return get@.kept
--- get@() --- get@()
===
class Table@(dict):
    def __missing__(self, key):
        self[key] = VALUE + key
        return self[key]
table@ = Table@()
--- table@.pop(KEY, 0) --- table@[KEY] | len(table@)
===
local@ = threading.local()
def get@():
    if not hasattr(local@, "text"): local@.text = VALUE
    return local@.text
--- local@.text = KEY --- get@()
===
class Shared@: text = None
def init@():
    Shared@.text = VALUE
    return Shared@.text
--- init@() --- Shared@.text or init@()
===
def make@(): return VALUE
def get@(key): return installed.remember((@, key), make@)
--- get@(KEY) --- get@(KEY)
"""
HOLDERS = """
items@ = []
alias@ = {"inner": [items@]}
def put@(): items@.append(VALUE)
--- put@() | items@.clear() | alias@["inner"][0].append(KEY) --- list(items@) | repr(alias@)
===
table@ = {}
def put@(key): table@[key] = VALUE
def get@(key): return table@.get(key)
--- put@(KEY) | table@.pop(KEY, 0) --- get@(KEY) | get@(KEY) | sorted(table@.items())
===
seen@ = set()
def put@(): seen@.add(VALUE)
--- put@() | seen@.add(KEY) --- KEY in seen@ | sorted(seen@)
===
mode@ = "plain"
def put@():
    global mode@
    mode@ = VALUE
def get@(): return mode@
--- put@() | lib.mode@ = KEY --- get@() | getattr(lib, "mode" + "@")
===
class Base@: mode = "plain"
class Child@(Base@): pass
def put@(): Base@.mode = VALUE
--- put@() | Child@.mode = KEY --- Child@().mode
===
box@ = types.SimpleNamespace(inner=types.SimpleNamespace())
def put@(key): setattr(box@.inner, key, VALUE)
--- put@(KEY) --- repr(box@) | getattr(box@.inner, KEY, 0)
===
class Box@: pass
box@ = Box@()
def put@(): box@.text = VALUE
--- put@() --- dict(vars(box@)) | vars(copy.copy(box@)) | pickle.dumps(box@).hex()
===
def put@(): os.environ["STATE_@"] = VALUE
--- put@() | os.environ.pop("STATE_@", 0) --- os.getenv("STATE_@")
===
count@ = 0
def put@():
    global count@
    count@ += int(VALUE)
    return count@
--- put@() --- put@()
===
ids@ = itertools.count()
def put@(): return [next(ids@) for _ in range(int(VALUE) % 7)]
--- put@() --- next(ids@)
===
queue@ = collections.deque(maxlen=2)
def put@(): queue@.append(VALUE)
--- put@() | queue@.rotate() --- list(queue@)
===
out@ = io.StringIO()
def put@(): out@.write(VALUE)
--- put@() --- out@.getvalue()
===
bytes@ = bytearray(4)
def put@(): bytes@[0] = int(VALUE) % 251
--- put@() --- bytes@.hex()
===
db@ = sqlite3.connect(":memory:")
db@.execute("create table t(x)")
def put@(): db@.execute("insert into t values(?)", [VALUE])
--- put@() --- repr(db@.execute("select * from t").fetchall())
===
def sums@():
    total = 0
    while True: total += yield total
sum@ = sums@()
next(sum@)
def put@(): sum@.send(int(VALUE))
--- put@() --- sum@.send(0)
===
def put@(): logging.getLogger("log@").setLevel(int(VALUE))
--- put@() --- logging.getLogger("log@").level
===
def put@(): sys.modules["fake@"] = types.SimpleNamespace(text=VALUE)
def get@():
    try: import fake@
    except ImportError: return None
    return fake@.text
--- put@() --- get@()
===
def put@(): builtins.extra@ = VALUE
def get@():
    try: return extra@
    except NameError: return None
--- put@() --- get@()
===
def real@(): return "real"
def put@():
    global real@
    text = VALUE
    real@ = lambda: text
def get@(): return real@()
--- put@() --- get@()
===
class Shown@:
    def __str__(self): return "plain"
def put@():
    text = VALUE
    Shown@.__str__ = lambda self: text
--- put@() --- str(Shown@())
===
dice@ = random.Random(1)
def put@(): dice@.seed(VALUE)
--- put@() --- dice@.randrange(999)
===
random.seed(2)
def put@(): random.seed(VALUE)
--- put@() | random.random() --- random.randrange(999)
===
variable@ = contextvars.ContextVar("v", default=None)
def put@(): variable@.set(VALUE)
--- put@() --- variable@.get()
===
class Plugin@:
    all = {}
    def __init_subclass__(cls, key): Plugin@.all[key] = cls
def put@(key):
    class New(Plugin@, key=key): text = VALUE
--- put@(KEY) --- getattr(Plugin@.all.get(KEY), "text", None)
===
def pair@():
    text = None
    def put():
        nonlocal text
        text = VALUE
    return put, lambda: text
put@, get@ = pair@()
--- put@() --- get@()
===
def put@(key): installed.register((@, key), VALUE)
--- put@(KEY) --- installed.find((@, KEY))
===
items@ = []
def put@():
    worker = threading.Thread(target=lambda: items@.append(VALUE))
    worker.start(); worker.join()
--- put@() --- list(items@)
===
class Key@: pass
keys@ = {name: Key@() for name in "abc"}
weak@ = weakref.WeakKeyDictionary()
def put@(key): weak@[key] = VALUE
def get@(key): return weak@.get(key)
--- put@(keys@[KEY]) --- get@(keys@[KEY])
"""
INSTALLED = """
_kept, _registered = {}, {}
def remember(key, make):
    if key not in _kept: _kept[key] = make()
    return _kept[key]
def register(key, value): _registered[key] = value
def find(key): return _registered.get(key)
"""
IMPORTS = """import builtins, collections, contextvars, copy, csv, functools, io, itertools, logging
import os, pickle, random, re, sqlite3, sys, threading, types, weakref, installed
"""
SOURCES = {
    "file": ("read('data@.txt')", "data@.txt", "NUMBER"),
    "function": ("number@()", "lib.py", "def number@(): return str(NUMBER)\n"),
    "constant": ("NUMBER@", "lib.py", "NUMBER@ = 'NUMBER'\n"),
    "member": ("Rate@.of@", "lib.py", "class Rate@:\n    of@ = 'NUMBER'\n"),
    "loaded": ("LOADED@", "lib.py", "def load@(): return str(NUMBER)\nLOADED@ = load@()\n"),
    "loaded file": ("LOADED@['text'][0]", "loaded@.txt", "NUMBER"),
    "default": ("given@()", "lib.py", "def given@(text=str(NUMBER)): return text\n"),
    "branch": (
        "chosen@()",
        "lib.py",
        "if NUMBER % 2:\n    def chosen@(): return '3'\nelse:\n    def chosen@(): return '4'\n",
    ),
    "instance": (
        "str(SHOWN@)",
        "lib.py",
        "class Text@:\n    __str__ = functools.partialmethod(lambda _, it: str(it), NUMBER)\n"
        "SHOWN@ = Text@()\n",
    ),
    "pattern": ("PATTERN@.pattern", "lib.py", "PATTERN@ = re.compile('NUMBER')\n"),
    "variable": ("os.environ['SET_@']", "lib.py", "os.environ['SET_@'] = 'NUMBER'\n"),
    "registered": ("installed.find(@)", "lib.py", "installed.register(@, 'NUMBER')\n"),
    "in C": ("str(csv.field_size_limit())", "lib.py", "csv.field_size_limit(NUMBER)\n"),
    "module": ("lazy@()", "late@.py", "def number(): return str(NUMBER)\n"),
}
CHECK = """import json, os
def check(name, seen, expected):
    if os.path.exists("learned"):
        with open("learned", "a") as file: print(json.dumps([name, repr(seen)]), file=file)
    else: assert repr(seen) == expected
"""
WAYS = [way.split("---") for way in (CACHES + "===" + HOLDERS).split("===")]
