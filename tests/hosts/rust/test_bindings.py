"""The crate's raw bindings. Each declaration becomes an assertion that C checks by the headers."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
BINDINGS = (ROOT / "host-shims/rust/tidegate/src/sys.rs").read_text()
HEADERS = "".join(path.read_text() for path in (ROOT / "include").rglob("*.h"))
SCALARS = {
    "bool": "bool",
    "c_char": "char",
    "c_int": "int",
    "c_uint": "unsigned",
    "c_void": "void",
    "f32": "float",
    "f64": "double",
    "i32": "int32_t",
    "i64": "int64_t",
    "u8": "uint8_t",
    "u32": "uint32_t",
    "u64": "uint64_t",
    "usize": "size_t",
}


def split(text):
    """The items of a list, whose own brackets may hold commas."""
    items, depth = [""], 0
    for letter in text.replace("->", "~"):
        depth += (letter in "(<") - (letter in ")>")
        if letter == "," and not depth:
            items.append("")
        else:
            items[-1] += letter
    return [item.strip().replace("~", "->") for item in items if item.strip()]


def c_function(signature):
    arguments, result = re.fullmatch(r"\((.*)\)(?: -> (.*))?", signature).groups()
    types = [c_type(re.sub(r"^\w+: ", "", argument)) for argument in split(arguments)]
    return f"__typeof__({c_type(result or 'c_void')} ({', '.join(types) or 'void'}))"


def c_type(rust):
    if match := re.fullmatch(r"\*(const|mut) (.*)", rust):
        return f"__typeof__({c_type(match[2])} {match[1].replace('mut', '')} *)"
    if match := re.fullmatch(r"\[(.*); (\d+)\]", rust):
        return f"__typeof__({c_type(match[1])}[{match[2]}])"
    if match := re.fullmatch(r'Option< ?unsafe extern "C" fn(.*?),? ?>', rust):
        return f"__typeof__({c_function(match[1])} *)"
    return f"struct {rust}" if rust.startswith("tidegate") else SCALARS[rust]


def same_type(expression, expected):
    return f"__builtin_types_compatible_p(__typeof__({expression}), {expected})"


def end_in_c(struct, members):
    """A struct that starts with `size` may have grown. Ours must then end where the rest begins."""
    body = re.search(rf"struct {struct} {{(.*?)\n}};", HEADERS, re.DOTALL)[1]
    declarations = re.sub(r"/\*.*?\*/|\[.*?\]", "", body, flags=re.DOTALL).split(";")[:-1]
    names = [re.search(r"(\w+)(\)\(|$)", declaration)[1] for declaration in declarations]
    if names[0] == "size" and len(names) > len(members):
        return f"offsetof(struct {struct}, {names[len(members)]})"
    return f"sizeof(struct {struct})"


def claims(bindings):
    """Pairs of a C expression and the Rust expression that it must equal."""
    text = re.sub(r"\s+", " ", re.sub(r"//.*", "", bindings))
    constants = re.findall(r"pub const (\w+):", text)
    functions = re.findall(r"pub fn (\w+)(\(.*?);", text)
    structs = re.findall(r"pub struct (\w+) \{(.*?)\}", text)
    opaque = re.findall(r"pub struct \w+\(\[u8; 0\]\);", text)
    members = [split(body) for _, body in structs]
    parsed = [constants, functions, structs, opaque, *members]
    assert text.count("pub ") == sum(map(len, parsed)), "a declaration was not understood"

    yield from ((name, name) for name in constants)
    yield from ((same_type(name, c_function(signature)), "1") for name, signature in functions)
    for (struct, _), own in zip(structs, members, strict=True):
        yield end_in_c(struct, own), f"size_of::<{struct}>()"
        yield f"_Alignof(struct {struct})", f"align_of::<{struct}>()"
        for member in own:
            name, rust = member.removeprefix("pub ").split(": ", 1)
            in_c = name.removeprefix("r#")
            yield f"offsetof(struct {struct}, {in_c})", f"std::mem::offset_of!({struct}, {name})"
            yield same_type(f"((struct {struct} *)0)->{in_c}", c_type(rust)), "1"


def disagreements(bindings, folder):
    lines = "".join(
        f'println!("_Static_assert({in_c} == {{}}, \\"\\");", {in_rust});\n'
        for in_c, in_rust in claims(bindings)
    )
    (folder / "claims.rs").write_text(f"{bindings}\nfn main() {{\n{lines}}}\n")
    subprocess.run(["rustc", "--edition=2024", "-Adead_code", "claims.rs"], cwd=folder, check=True)
    source = "#include <tidegate/host.h>\n" + subprocess.check_output(folder / "claims", text=True)
    (folder / "claims.c").write_text(source)
    command = ["cc", "-fsyntax-only", f"-I{ROOT}/include", folder / "claims.c"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stderr


def test_the_bindings_agree_with_the_headers(tmp_path):
    assert disagreements(BINDINGS, tmp_path) == ""


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("TIDEGATE_DOWN: u32 = 2", "TIDEGATE_DOWN: u32 = 3"),
        ("pub would: i64", "pub would: u64"),
        ("pub batch: i64,\n    pub wait: i64,", "pub wait: i64,\n    pub batch: i64,"),
        ("    pub longest_unfinished: i64,\n", ""),
        ("quantile: f64", "quantile: f32"),
    ],
)
def test_a_wrong_binding_is_caught(right, wrong, tmp_path):
    assert right in BINDINGS
    assert "static assertion failed" in disagreements(BINDINGS.replace(right, wrong), tmp_path)
