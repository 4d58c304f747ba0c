"""What a folder of headers declares, as the compiler and abidw see it."""

import re
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

RELEASES = sorted(Path(__file__).with_name("releases").iterdir())
EVERYTHING = "#include <tidegate/host.h>\n#include <tidegate/policy.h>\n"
PROBE = "of_"


def output(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


class Headers:
    def __init__(self, include):
        self.include = Path(include)
        code = self.compile(EVERYTHING, "-E", "-P")
        self.symbols = set(re.findall(r'visibility\("default"\)[^;]*?(tidegate_\w+)[(;]', code))
        self.types = re.findall(r"\b(struct|union|enum) (tidegate_\w+) \{", code)
        macros = self.compile(EVERYTHING, "-E", "-dM")
        literal = r'\(?-?\d.*|INT64_C.*|".*'
        self.constants = dict(re.findall(rf"^#define (TIDEGATE_\w+) ({literal})$", macros, re.M))
        self.major = int(self.constants["TIDEGATE_ABI_MAJOR"])
        self.minor = int(self.constants.pop("TIDEGATE_ABI_MINOR"))
        self.corpus = self.describe()

    def compile(self, source, *flags):
        return output("cc", "-std=c11", "-I", self.include, *flags, "-xc", "-", input=source)

    def describe(self):
        """A hook's calls hide behind a `void *`, where abidiff would not look. So it is shown a
        library that exports a pointer to every type and every function."""
        lines = [f"{kind} {tag} *{PROBE}{kind}_{tag};" for kind, tag in self.types]
        lines += [f"__typeof__({name}) *{PROBE}{name};" for name in sorted(self.symbols)]
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.so")
            self.compile(EVERYTHING + "\n".join(lines), "-g", "-shared", "-fPIC", "-o", probe)
            return ElementTree.fromstring(output("abidw", "--no-show-locs", probe))

    def functions(self):
        return self.symbols - {"tidegate_policy"}

    def closed_enums(self):
        text = "".join(path.read_text() for path in self.include.rglob("*.h"))
        return set(re.findall(r"/\* Closed\. \*/\nenum (\w+)", text))


def named(corpus, tag):
    return {node.get("name"): node for node in corpus.iter(tag)}


def members(struct):
    return struct.findall("data-member")


def offset(member):
    return int(member.get("layout-offset-in-bits"))


def sized_structs(corpus):
    """Those that start with `size`, by name."""
    structs = named(corpus, "class-decl").items()
    return {
        name: node
        for name, node in structs
        if node.find("data-member[1]/*[@name='size']") is not None
    }


def bits(corpus, node):
    """The size of a type, or of a member."""
    while "size-in-bits" not in node.attrib:
        inner = node if "type-id" in node.attrib else node[0]
        node = corpus.find(f".//*[@id='{inner.get('type-id')}']")
    return int(node.get("size-in-bits"))
