"""Every public name says what it is, and what each of its arguments means."""

import inspect
import pydoc
import re

import pytest

import simulator as sim


def public(module):
    own = [
        name for name, x in vars(module).items() if getattr(x, "__module__", "") == module.__name__
    ]
    for name in getattr(module, "__all__", own):
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from public(value)
        elif callable(value) and not name.startswith("_"):
            yield value


PUBLIC = sorted(set(public(sim)), key=lambda value: (value.__module__, value.__name__))
PLUMBING = ("Entry", "floored_eigenvalues", "distance_from_identity")


@pytest.mark.parametrize("value", PUBLIC, ids=lambda value: value.__qualname__)
def test_a_public_name_explains_its_arguments(value):
    text = inspect.cleandoc(vars(value).get("__doc__") or value.__doc__ or "")
    assert text
    assert not text.startswith(f"{value.__name__}(")
    if getattr(value, "_is_protocol", False) or value.__name__ in PLUMBING:
        return
    arguments = [name for name in inspect.signature(value).parameters if name != "r"]
    if sim.detectors.neural.Neural in getattr(value, "__mro__", ()):
        text += inspect.cleandoc(sim.detectors.neural.Neural.__doc__)
    explained = re.findall(r"^    \**(\w+):", text, re.MULTILINE)
    named = {re.sub("_(low|high|perfect)$", "", name) for name in arguments}
    assert {name for name in arguments if name not in explained and name in named} == set()
    assert not re.search(r"Annotated|Validator|numpy\.dtype", str(inspect.signature(value)))


def test_help_shows_a_plain_signature():
    assert "Rician(k_db=6)" in pydoc.plain(pydoc.render_doc(sim.channels.Rician))
