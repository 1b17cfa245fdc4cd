"""Random programs of file calls, each in a random tree of its own, and changes to those trees."""

import ctypes
import json
import os
import random
import shutil
import socket
import stat
import sys

NAMES = "abc"
AT_FDCWD, NOREPLACE, EXCHANGE = -100, 1, 2
STATX_TYPE, STATX_SIZE = 1, 0x200
LIBC = ctypes.CDLL(None, use_errno=True)


def path(dice, odd=False):
    names = dice.choices(NAMES, k=dice.choice([1, 1, 2, 2, 3]))
    if odd and dice.random() < 0.1:
        names[1:1] = ["..", dice.choice(NAMES)]
    return "/".join(names) + ("/" if odd and dice.random() < 0.05 else "")


def use(name, flags):
    file = os.open(name, flags, 0o644)
    try:
        if flags & os.O_ACCMODE != os.O_RDONLY:
            os.write(file, b"w")
        return flags & os.O_ACCMODE != os.O_WRONLY and os.pread(file, 99, 0).decode()
    finally:
        os.close(file)


def look(found):
    is_file = stat.S_ISREG(found.st_mode)
    return stat.S_IFMT(found.st_mode), is_file and (found.st_size, found.st_mode & 0o100)


def listing(name):
    with os.scandir(name) as entries:
        return sorted(
            (it.name, it.is_symlink(), it.is_dir(follow_symlinks=False)) for it in entries
        )


def rename(one, other, flags):
    failed = LIBC.renameat2(AT_FDCWD, one.encode(), AT_FDCWD, other.encode(), flags)
    return failed and ctypes.get_errno()


def size(name):
    found = ctypes.create_string_buffer(256)
    # The second call is no repeat of the first.
    LIBC.statx(AT_FDCWD, name.encode(), 0, STATX_TYPE, found)
    failed = LIBC.statx(AT_FDCWD, name.encode(), 0, STATX_SIZE, found)
    is_file = stat.S_ISREG(int.from_bytes(found[28:30], "little"))
    return ctypes.get_errno() if failed else is_file and list(found[40:48])


def bind(name):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(name)


CALLS = {
    "read": lambda a, _: use(a, os.O_RDONLY),
    "read-no-link": lambda a, _: use(a, os.O_RDONLY | os.O_NOFOLLOW),
    "open-folder": lambda a, _: os.close(os.open(a, os.O_DIRECTORY)),
    "write": lambda a, _: use(a, os.O_WRONLY | os.O_CREAT | os.O_TRUNC),
    "overwrite": lambda a, _: use(a, os.O_WRONLY | os.O_TRUNC),
    "append": lambda a, _: use(a, os.O_WRONLY | os.O_CREAT | os.O_APPEND),
    "update": lambda a, _: use(a, os.O_RDWR | os.O_CREAT),
    "exclusive": lambda a, _: use(a, os.O_WRONLY | os.O_CREAT | os.O_EXCL),
    "unnamed": lambda a, _: use(a, os.O_RDWR | os.O_TMPFILE),
    "stat": lambda a, _: look(os.stat(a)),
    "lstat": lambda a, _: look(os.lstat(a)),
    "size": lambda a, _: size(a),
    "may-run": lambda a, _: os.access(a, os.X_OK),
    "list": lambda a, _: listing(a),
    "readlink": lambda a, _: os.readlink(a),
    "mkdir": lambda a, _: os.mkdir(a),
    "rmdir": lambda a, _: os.rmdir(a),
    "unlink": lambda a, _: os.unlink(a),
    "truncate": lambda a, _: os.truncate(a, 1),
    "touch": lambda a, _: os.utime(a),
    "bind": lambda a, _: bind(a),
    "symlink": lambda a, b: os.symlink(b[0], a),
    "link": lambda a, b: os.link(a, b, follow_symlinks=False),
    "rename": lambda a, b: rename(a, b, 0),
    "rename-if-free": lambda a, b: rename(a, b, NOREPLACE),
    "exchange": lambda a, b: rename(a, b, EXCHANGE),
}


def program(seed):
    dice = random.Random(f"program {seed}")
    length = dice.choice([1, 1, 2, 3, 5])
    return [(dice.choice(list(CALLS)), path(dice, True), path(dice)) for _ in range(length)]


def run(seed):
    os.chdir(f"trees/{seed}")
    results = []
    for call, one, other in program(seed):
        try:
            results.append(CALLS[call](one, other))
        except OSError as error:
            results.append(f"error {error.errno}")
    os.chdir("../..")
    return results


def replace(dice, folder):
    """Puts something else, or nothing, at a random name."""
    name = path(dice)
    place = f"{folder}/{name}"
    above = os.path.dirname(place)
    if not os.path.isdir(above) or os.path.realpath(above) != os.path.abspath(above):
        return replace(dice, folder)
    if os.path.isdir(place) and not os.path.islink(place):
        shutil.rmtree(place)
    elif os.path.lexists(place):
        os.unlink(place)
    kind = dice.choice(["file", "file", "program", "folder", "folder", "folder", "link", "nothing"])
    if kind == "folder":
        os.mkdir(place)
    elif kind == "link":
        os.symlink(dice.choice(NAMES), place)
    elif kind != "nothing":
        with open(place, "w") as file:
            file.write(dice.choice(["", "one", "two", "three"]))
        os.chmod(place, 0o755 if kind == "program" else 0o644)
    return f"{name} becomes {kind}"


def plant(seed, change):
    folder = f"trees/{seed}"
    os.makedirs(folder)
    dice = random.Random(f"tree {seed}")
    steps = [replace(dice, folder) for _ in range(7)]
    if change:
        steps += ["then", replace(random.Random(f"change {seed} {change}"), folder)]
    return steps


def main(verb, first, count, change=0):
    seeds = range(int(first), int(first) + int(count))
    if verb == "plant":
        shutil.rmtree("trees", ignore_errors=True)
        print(json.dumps({seed: (plant(seed, int(change)), program(seed)) for seed in seeds}))
    elif verb == "run":
        print(json.dumps({seed: run(seed) for seed in seeds}))
    else:
        for seed in seeds:
            if os.fork() == 0:
                os.access(f"/dev/null/rtrace/1/begin/kind=test/until=exit/id={seed}", os.F_OK)
                run(seed)
                os._exit(0)
            assert os.wait()[1] == 0


main(*sys.argv[1:])
