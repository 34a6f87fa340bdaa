"""What the compiler cannot see to be unused, because a header declares it."""

import collections
import re
import unittest

import harness
import sources

CODE = sources.read("src")
USES = collections.Counter(word for text in sources.read("src", "include").values() for word in re.findall(r"\w+", text))
READ_BY_OTHERS_HEADERS = {"NVTX_NO_IMPL"}


class DeadCode(unittest.TestCase):
    maxDiff = None

    def unused(self, pattern, mentions):
        """The names that the pattern finds, and that stand no more often than their own definition needs."""
        found = [(path, name) for path, text in CODE.items() for name in re.findall(pattern, text, re.M)]
        self.assertTrue(found)
        return [f"{path}: {name}" for path, name in found if USES[name] <= mentions and name not in READ_BY_OTHERS_HEADERS]

    def test_the_product_calls_every_function_that_it_declares(self):
        self.assertEqual(self.unused(r"^(?!static|typedef|extern)[a-z][\w *]*[ *](\w+)\([^{};]*\);", 2), [])
        self.assertEqual(self.unused(r"^static inline [\w *]*[ *](\w+)\(", 1), [])

    def test_every_macro_is_used(self):
        self.assertEqual(self.unused(r"^#\s*define (\w+)", 1), [])

    def test_every_option_is_read(self):
        text = "".join(CODE.values())
        options = set(re.findall(r'\{"([a-z_-]+)", (?:0|\'\w\'), (?:NULL|"[A-Z])', text))
        self.assertIn("profiler", options)
        self.assertEqual([name for name in options if text.count(f'"{name}"') < 2], [])


if __name__ == "__main__":
    harness.main()
