"""Leads imports of today's project to jar's scratch copy of it, however the project was installed."""
import os
import sys
from importlib import machinery, util

TODAY = os.environ.get("JAR_SCRATCH_OF", "").split(os.pathsep)
SCRATCH = os.environ.get("JAR_SCRATCH_AT", "")
LAYOUTS = ("src", "lib", "python", "")
# From each module that `pip install .` copied from today's project to its place among the scratch files.
COPIES = {}


def is_below(path, top):
    return bool(top) and (path + os.sep).startswith(top + os.sep)


def moved(path):
    real = os.path.realpath(path)
    for copy, source in COPIES.items():
        if is_below(os.path.abspath(path), copy):
            return source + os.path.abspath(path)[len(copy):]
    if is_below(real, SCRATCH) or "site-packages" in real.split(os.sep):
        return path
    if is_below(real, os.path.realpath(sys.base_prefix) + os.sep + "lib"):
        return path
    for top in TODAY:
        if is_below(real, top):
            return SCRATCH + real[len(top):]
    return path


def read(path):
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def origin_of(info):
    """Where the scratch files have what a `.dist-info` was installed from, and whether that was a wheel."""
    note = read(os.path.join(info, "direct_url.json"))
    if '"file:' not in note:
        return None, False
    import json
    from urllib.parse import unquote, urlsplit

    try:
        origin = json.loads(note)
        path = os.path.realpath(unquote(urlsplit(origin["url"]).path))
        is_editable = origin.get("dir_info", {}).get("editable")
    except (ValueError, LookupError, TypeError, AttributeError):
        return None, False
    for top in TODAY:
        if is_below(path, top) and not is_editable:
            is_wheel = "archive_info" in origin
            return SCRATCH if is_wheel else SCRATCH + path[len(top):], is_wheel
    return None, False


def modules_of(info):
    """Its outermost packages and its lone modules. A namespace above them may be shared with others."""
    files = {line.split(",")[0] for line in read(os.path.join(info, "RECORD")).splitlines()}
    modules = set()
    for file in files:
        if file.endswith(".py") and not file.startswith(".."):
            parts = file.split("/")
            above = ("/".join(parts[:depth]) for depth in range(1, len(parts)))
            modules.add(next((package for package in above if package + "/__init__.py" in files), file))
    return modules


def note_copies(packages):
    try:
        infos = [os.path.join(packages, name) for name in os.listdir(packages) if name.endswith(".dist-info")]
    except OSError:
        return
    for info in infos:
        top, is_wheel = origin_of(info)
        for module in modules_of(info) if top else ():
            places = [os.path.join(top, layout, module) for layout in LAYOUTS]
            found = [place for place in places if os.path.exists(place)]
            # A wheel that the project only keeps is someone else's code.
            if found or not is_wheel:
                COPIES[os.path.join(packages, module)] = (found or places)[0]


class Finder:
    """Corrects what the finders after it say, since those of editable installs hold paths of their own."""

    @classmethod
    def find_spec(cls, name, path=None, target=None):
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1:]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is None:
                continue
            if not spec.has_location:
                places = list(spec.submodule_search_locations or [])
                if places != [moved(place) for place in places]:
                    spec.submodule_search_locations = [moved(place) for place in places]
                return spec
            origin = moved(spec.origin)
            if origin == spec.origin:
                return spec
            if os.path.exists(origin):
                return util.spec_from_file_location(name, origin)
            raise ModuleNotFoundError("No module named %r in this snapshot" % name, name=name)
        return None


HERE = os.path.dirname(__file__)
sys.path[:] = [moved(entry) if os.path.isabs(entry) else entry for entry in sys.path if entry != HERE]
for entry in sys.path:
    if os.path.isabs(entry) and not is_below(entry, SCRATCH):
        note_copies(os.path.abspath(entry))
sys.meta_path.insert(0, Finder)

# This module hides any other of its name.
hidden = machinery.PathFinder.find_spec("sitecustomize")
if hidden is not None and hidden.loader is not None:
    hidden.loader.exec_module(util.module_from_spec(hidden))
