"""Reads the files in conf/, so that what they show is what gets run."""

import re


def adapted(path, changes):
    """The file's text, with each key of `changes` replaced by its value."""
    text = path.read_text()
    for old, new in changes.items():
        assert old in text, f"{path.name} no longer has {old}"
        text = text.replace(old, str(new))
    return text


def shown_commands(text):
    """The indented lines of a file's opening comment."""
    return "".join(re.findall(r"^#   (.*\n)", text, re.M))
