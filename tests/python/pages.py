"""The samples on a page of the manual."""

import re


def samples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def write_files_of(page, folder):
    """A sample with a title is a file that the page's others use."""
    pattern = r'^```\w+ title="(.*?)"\n(.*?)^```'
    for name, text in re.findall(pattern, page.read_text(), re.DOTALL | re.MULTILINE):
        (folder / name).write_text(text)
