"""springclean with one safeguard taken out, to show that a test would notice its loss."""

import subprocess

from .program import ROOT, Program

# An object that comes before the library on the command line replaces its namesake in it.
_RULE = """
$(MUTANT)/springclean: $(MUTANT)/mutant.c
\t$(COMPILE) -w -c -o $(MUTANT)/mutant.o $<
\t$(LINK) $(MUTANT)/mutant.o $(springclean_OBJECTS) $(springclean_LDADD) $(LIBS)
"""


def mutant(directory, source, old, new):
    """A Program built from a copy of one file under src/ in which `old` has become `new`.
    The rest comes from build/sanitize, which is only read."""
    text = (ROOT / "src" / source).read_text()
    assert text.count(old) == 1, f"{source} should hold {old!r} exactly once"
    home = directory / "mutant"
    home.mkdir()
    (home / "mutant.c").write_text(text.replace(old, new))
    make = ["make", "-s", "-o", "Makefile", "-f", "Makefile", "-f", "-", f"MUTANT={home}"]
    subprocess.run(
        [*make, home / "springclean"],
        cwd=ROOT / "build" / "sanitize",
        input=_RULE.encode(),
        check=True,
    )
    return Program(home / "springclean", directory)
