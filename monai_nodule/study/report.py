"""The study as `report.html`, with its tables as CSV and its figures as PNG."""

from __future__ import annotations

import html
import io
import re
from collections.abc import Sequence
from pathlib import Path

from monai_nodule import __version__
from monai_nodule.bundle.ownership import OwnedFiles
from monai_nodule.files import write_bytes, write_json
from monai_nodule.reports.html import render
from monai_nodule.study.context import Section
from monai_nodule.tables import write_table

FORMAT_VERSION = 1
_PAGE, _MARKER = "report.html", "study.json"
_SPAN = re.compile(r"(\S+) \((\S+) to (\S+)\)")


def report_files(out: Path) -> OwnedFiles:
    """Return the files of the report in `out`. Refuse before any work if the page would replace a user's file."""
    files = OwnedFiles(out, "study")
    if not files.record.exists() and (unrecorded := _unrecorded_files(out)):
        files.adopt(unrecorded)
    files.check([_PAGE, _MARKER])
    return files


def _unrecorded_files(out: Path) -> list[str]:
    """Return the files of a study of version 0.1.0, whose page links each table and holds each figure."""
    marker, page = (path.read_bytes() if path.is_file() else b"" for path in (out / _MARKER, out / _PAGE))
    if marker != b'{\n  "format_version": 1\n}\n':
        return []
    if b"<h1>monai-nodule study</h1>" not in page:
        return [_MARKER]
    tables = [link.decode() for link in re.findall(rb'href="(tables/[a-z0-9-]+\.csv)"', page)]
    captions = (html.unescape(text) for text in re.findall(r'<img [^>]*alt="(.*?)"', page.decode(errors="replace")))
    return [_MARKER, _PAGE, *tables, *(f"figures/{_slug(caption)}.png" for caption in captions)]


def write_report(sections: Sequence[Section], notes: Sequence[str], out: Path) -> None:
    """Write the page, which holds its figures itself, and its tables and figures as files, into the empty `out`."""
    write_json(out / _MARKER, {"format_version": FORMAT_VERSION})
    pictures = {}
    for section in sections:
        for table in section.tables:
            write_table(
                out / "tables" / f"{_slug(table.title)}.csv",
                [_columns(table.header, row) for row in table.rows],
            )
        for caption, figure in section.figures.items():
            figure.savefig(buffer := io.BytesIO(), format="png", dpi=170)
            pictures[caption] = buffer.getvalue(), figure.get_figwidth()
            write_bytes(out / "figures" / f"{_slug(caption)}.png", buffer.getvalue())
    page = render(
        "monai_nodule.study",
        "study.html",
        sections=sections,
        notes=notes,
        pictures=pictures,
        slug=_slug,
        version=__version__,
    )
    write_bytes(out / _PAGE, page.encode(errors="replace"))


def _columns(header: Sequence[str], row: Sequence[str]) -> dict[str, str]:
    """An interval's ends get columns of their own, so that each cell is a number."""
    cells: dict[str, str] = {}
    for name, cell in zip(header, row, strict=True):
        match = _SPAN.fullmatch(cell)
        cells |= (
            dict(zip((name, f"{name}, from", f"{name}, to"), match.groups(), strict=True)) if match else {name: cell}
        )
    return cells


def _slug(title: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", title.lower().replace("'", "")))[:70].rstrip("-")
