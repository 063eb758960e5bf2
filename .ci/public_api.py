"""Lists the public API from rustdoc's pages. Usage: public_api.py DOC_FOLDER [--write]

Fails if the listing differs from the one in api/, or with --write replaces that. Since a line of api/ is a promise,
a change that takes one away shows in review. It also fails for a future that borrows, other than a writer's.
"""

import difflib
import html
import re
import sys
from collections.abc import Iterator
from pathlib import Path

LISTINGS = Path(__file__).parent.parent / "api"
# The other auto traits follow from private fields, and are not promised.
PROMISED_AUTO_TRAITS = ("Send", "Sync")
PARTS = re.compile(r'<h2 id="([\w-]+)"|<h([34]) class="code-header">(.*?)</h\2>', re.S)
# A field or a variant, with the lines of its own fields.
MEMBER = re.compile(r"^ {4}[\w#].*(?:\n {5,}.*)*(?:\n {4}})?", re.M)
# What `async_trait` makes of a method.
EXPANDED = re.compile(r"fn (\w+)<.*?'async_trait>(.*) -> Pin<Box<dyn Future<Output = (.*)> \+ Send \+ 'async_trait>>.*")
BORROWING_FUTURE = re.compile(r"    async fn \w+(<.*>)?\((?!&mut self)[^)]*&")
STANDARD_METHOD = re.compile(r"fn |const ")


def text(markup: str) -> str:
    plain = " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup.replace("<div", " <div"))).split())
    return plain.replace("( ", "(").replace(", )", ")").replace(" ⓘ", "").removeprefix("pub ").rstrip(",")


def declaration(page: str) -> Iterator[str]:
    found = re.search(r'<pre class="rust item-decl">(.*?)</pre>', page, re.S)
    if found is None:
        return
    markup = re.sub(r'<summary class="hideme">.*?</summary>|<span class="comment">.*?</span>', "", found[1])
    source = html.unescape(re.sub(r"<[^>]*>", "", markup))
    head, *body = text(markup).replace("pub ", "").split(" {", 1)
    yield head.rstrip(";")
    if body and re.search(r"\b(struct|enum) ", head):
        yield from (f"    {' '.join(member.split()).rstrip(',')}" for member in MEMBER.findall(source))


def members(page: str) -> Iterator[str]:
    section, traits = "", []
    for heading, level, markup in PARTS.findall(page):
        section, line = heading or section, text(markup)
        if heading or section in ("blanket-implementations", "implementors", "foreign-impls", "variants"):
            continue
        line = re.sub(r"'life\d+ ", "", EXPANDED.sub(r"#[async_trait] fn \1\2 -> \3", line))
        plain_trait = re.fullmatch(r"impl(?:<[^>]*>)? (\w+) for \w+(?:<[^>]*>)?", line)
        if section == "synthetic-implementations":
            traits += [plain_trait[1]] if plain_trait and plain_trait[1] in PROMISED_AUTO_TRAITS else []
        elif section == "trait-implementations":
            if plain_trait:
                traits += [] if plain_trait[1] == "StructuralPartialEq" else [plain_trait[1]]
            elif level == "3" or not STANDARD_METHOD.match(line):
                yield f"    {line}"
        elif section != "implementations" or level == "4" or "<" in line:
            yield f"    {'provided ' * section.startswith('provided')}{line}"
    if traits:
        yield f"    is {' + '.join(sorted(traits))}"


def listing(crate: Path) -> Iterator[str]:
    for index in sorted(crate.rglob("index.html")):
        for export in re.findall(r"<dt[^>]*><code>(pub (?:use|extern) .*?)</code>", index.read_text()):
            yield f"{'::'.join(index.parent.relative_to(crate.parent).parts)}: {text(export)}"
    for link in re.findall(r'<li><a href="([^"]+)"', (crate / "all.html").read_text().partition("<main")[2]):
        page = (crate / link).read_text()
        head, *fields = declaration(page)
        yield f"{'::'.join([crate.name, *Path(link).parent.parts])}: {head}"
        yield from fields
        yield from members(page)


def main() -> None:
    folder, differences = Path(sys.argv[1]), 0
    for kept in sorted(LISTINGS.glob("*.txt")):
        lines = list(listing(folder / kept.stem))
        if "--write" in sys.argv:
            kept.write_text("".join(f"{line}\n" for line in lines))
        for line in difflib.unified_diff(kept.read_text().splitlines(), lines, kept.name, "the code", lineterm="", n=1):
            differences += 1
            print(line)
        for line in filter(BORROWING_FUTURE.match, lines):
            differences += 1
            print(f"{kept.stem}: this future borrows, and so cannot be spawned: {line.strip()}")
    sys.exit(differences > 0)


if __name__ == "__main__":
    main()
