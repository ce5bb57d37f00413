"""No value of a wrong type passes for a key of a spec, at any depth."""

from pathlib import Path

import pytest

from cubindgen.errors import InputError
from cubindgen.spec.file import from_text


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('comments = "no"', "2: comments must be true or false"),
        ("comments = 1", "2: comments must be true or false"),
        ("header = 3", "2: header must be a string"),
        ('allow = "abc"', "2: allow must be a list"),
        ('allow = ["a",\n 2]', "3: allow must be a string"),
        ("rename = []", "2: rename must be a table"),
        ("library = []", "2: library must be a table"),
        ('[functions]\nf.a = "in"\nf.b = true', "4: functions.f.b must be a string"),
        ('[handles.h]\n\ncreat = "f"', "4: unknown key 'creat'.*create"),
        ('patterns = [{ role = "in" },\n{ type = "int" }]', "3: patterns needs the key 'role'"),
        ('patterns = [{ rolle = "in" }]', "2: unknown key 'rolle'.*role"),
        ('cxx = "yes"', "2: cxx must be a table"),
        ("cxx.functions.f = [1]", "2: cxx.functions.f must be a string"),
    ],
)
def test_a_wrong_value_is_refused_with_its_line(text, complaint):
    with pytest.raises(InputError, match=f"^it.toml:{complaint}"):
        from_text(Path("it.toml"), f"format = 1\n{text}")
