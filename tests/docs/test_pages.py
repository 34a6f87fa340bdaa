"""What the pages say outside their code blocks: links, files, verbs and options."""

import re
import unittest

import harness
import pages
from pages import help_page, verbs

# Options of other programs, which the pages mention.
FOREIGN_OPTIONS = {"--cap-add", "--csv", "--no-python", "--per-"}


def prose(page):
    return pages.FENCED.sub("", page.read_text())


def quoted(page):
    return re.findall(r"`([^`]+)`", " ".join(prose(page).split()))


def anchors(page):
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in re.findall(r"^#+ (.*)", prose(page), re.M)}


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z_-]*", text))


class Pages(unittest.TestCase):
    maxDiff = None

    def check_each(self, faults_of):
        self.assertEqual([f"{page.name}: {fault}" for page in pages.PAGES for fault in faults_of(page)], [])

    def test_links_lead_somewhere(self):
        def broken(page):
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
                target = page.parent / path if path else page
                if not target.exists() or (anchor and anchor not in anchors(target)):
                    yield f"{path}#{anchor}"

        self.check_each(broken)

    def test_the_readme_lists_every_page(self):
        listed = set(re.findall(r"\(docs/([\w-]+\.md)\)", pages.PAGES[0].read_text().split("## Documentation")[1]))
        self.assertEqual(listed, {page.name for page in pages.PAGES[1:]})

    def test_the_projects_files_exist(self):
        """Also those in commands that the tests cannot run."""

        def absent(page):
            for path in re.findall(r"(?<![\w/.])((?:src|tests|bench|scripts|examples|cmake|web|docs)/[\w./-]*)", page.read_text()):
                if not re.search(r"[A-Z]{4}", path) and not (harness.ROOT / path.rstrip(".")).exists():
                    yield path

        self.check_each(absent)

    def test_make_has_the_targets(self):
        targets = re.findall(r"^([a-z-]+):.*## ", (harness.ROOT / "Makefile").read_text(), re.M)
        self.check_each(lambda page: set(re.findall(r"(?:^|`|\$ )make ([a-z-]+)(?=[` ]*(?:$|[`#A-Z]))", page.read_text(), re.M)) - set(targets))

    def test_verbs_have_the_options_that_they_are_shown_with(self):
        def untrue(page):
            for text in quoted(page):
                if match := re.fullmatch(rf"(?:memlens (\w+)|({'|'.join(verbs())}) )(.*?)(?: -- .*)?", text):
                    verb = match[1] or match[2]
                    if verb not in verbs() or options_in(match[3]) - options_in(help_page(verb)):
                        yield text

        self.check_each(untrue)

    def test_some_verb_has_each_option(self):
        known = FOREIGN_OPTIONS | options_in("".join(map(help_page, verbs())) + help_page() + help_page("-p", "sniper"))
        self.check_each(lambda page: options_in(" ".join(text for text in quoted(page) if text.startswith("-"))) - known)

    def test_no_command_hides_in_a_block_that_is_not_run(self):
        """A synopsis may: it has brackets."""

        def hidden(page):
            for language, _, text in pages.blocks(page):
                if language not in ("sh", "console"):
                    yield from re.findall(r"^(?:\$ |memlens [a-z-]|make )[^\[\n]*$", text, re.M)

        self.check_each(hidden)


if __name__ == "__main__":
    harness.main()
