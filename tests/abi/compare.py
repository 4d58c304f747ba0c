"""Usage: compare.py INCLUDE_FOLDER LIBRARY

Says how they break what was built against a release in releases/, and exits with 1 if they do."""

import copy
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from headers import RELEASES, Headers, bits, members, named, offset, output, sized_structs


def padded_tails(today):
    for name, struct in sized_structs(today.corpus).items():
        last = members(struct)[-1]
        if offset(last) + bits(today.corpus, last) != bits(today.corpus, struct):
            yield f"struct {name} ends in padding, where a new member would not change its size"


def appended(struct, old_bits):
    return [member for member in members(struct) if offset(member) >= old_bits]


def padded_additions(release, today):
    """An older library checks that all which it does not know is zero, and padding need not be."""
    structs = sized_structs(today.corpus)
    for name, old in sized_structs(release.corpus).items():
        old_bits = bits(release.corpus, old)
        added = appended(structs[name], old_bits) if name in structs else []
        filled = sum(bits(today.corpus, member) for member in added)
        if added and old_bits + filled != bits(today.corpus, structs[name]):
            yield f"struct {name} has padding among its new members"


def without_growth(release, today):
    """Today's types, less what may be appended. abidiff's own suppression of appended members
    would hide other changes to the same struct."""
    corpus = copy.deepcopy(today.corpus)
    structs, enums = named(corpus, "class-decl"), named(corpus, "enum-decl")
    for name, old in sized_structs(release.corpus).items():
        for member in appended(structs[name], bits(release.corpus, old)) if name in structs else []:
            structs[name].remove(member)
            structs[name].set("size-in-bits", old.get("size-in-bits"))
    for name, old in named(release.corpus, "enum-decl").items():
        if name in enums and name not in release.closed_enums():
            last = max(int(each.get("value")) for each in old.iter("enumerator"))
            for each in enums[name].findall("enumerator"):
                if int(each.get("value")) > last:
                    enums[name].remove(each)
    return corpus


def abidiff(old, new, *flags):
    """Its report, or nothing. A harmless change, such as a new name, still breaks source."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "old.abi"), Path(folder, "new.abi")]
        for path, corpus in zip(paths, (old, new), strict=True):
            ElementTree.ElementTree(corpus).write(path)
        command = ["abidiff", "--no-default-suppression", "--harmless", *flags, *paths]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    return (
        [f"abidiff exits with {done.returncode}:\n{done.stdout}{done.stderr}"]
        if done.returncode
        else []
    )


def changed_constants(release, today):
    for name, value in release.constants.items():
        if today.constants.get(name) != value:
            yield f"{name} was {value}, and is {today.constants.get(name, 'gone')}"


def changed_exports(release, today, library):
    soname = f"libtidegate.so.{release.major}"
    if f"[{soname}]" not in output("readelf", "--dynamic", library):
        yield f"the soname is not {soname}"
    table = output("nm", "--dynamic", "--defined-only", library)
    exported = dict(re.findall(r" [^A] (\w+)@*(.*)", table))
    for name in sorted((release.functions() | today.functions()) - exported.keys()):
        yield f"{name} is not exported"
    for name, version in exported.items():
        first, last = (
            (0, release.minor) if name in release.symbols else (release.minor + 1, today.minor)
        )
        if name not in today.symbols:
            yield f"{name} is exported, and no header declares it"
        elif version not in [f"TIDEGATE_{release.major}.{each}" for each in range(first, last + 1)]:
            yield f'{name} has the version "{version}", not that of the minor which added it'


def breaks(release, today, library):
    changes = abidiff(release.corpus, without_growth(release, today), "--no-added-syms")
    if not changes and today.minor <= release.minor and abidiff(release.corpus, today.corpus):
        changes = ["the headers have grown, so raise TIDEGATE_ABI_MINOR"]
    return [
        *changes,
        *padded_tails(today),
        *padded_additions(release, today),
        *changed_constants(release, today),
        *changed_exports(release, today, library),
    ]


def main(include, library):
    today = Headers(include)
    failed = False
    for folder in RELEASES:
        found = breaks(Headers(folder / "include"), today, library)
        verdict = "breaks" if found else "keeps"
        print(f"ABI {today.major}.{today.minor} {verdict} {folder.name}", *found, sep="\n- ")
        failed |= bool(found)
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 3 else __doc__)
