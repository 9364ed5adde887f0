"""The comparison as one HTML file that needs nothing else."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape

from rlexp.compare.report import Report, tables

HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>rlexp comparison</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1200px; margin: 2em auto; padding: 0 1em }
h2 { font-size: 1.1em; margin-top: 1.8em; overflow-wrap: anywhere }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .3em 1.2em .3em 0; border-bottom: 1px solid #ddd; white-space: nowrap }
.long { white-space: normal; overflow-wrap: anywhere }
img { max-width: 100% }
.note { background: #fff6dd; padding: .5em .8em; border-radius: 4px }
</style></head><body><h1>Comparison</h1>
<p>Lines and scores are interquartile means (IQM) over seeds. Bands are 95% bootstrap intervals.</p>"""


def page(report: Report, pictures: Sequence[tuple[str, bytes]]) -> str:
    def row(cells: Iterable[str], tag: str) -> str:
        kinds = [(" class=long" * (len(cell) > 30), escape(cell)) for cell in cells]
        return f"<tr>{''.join(f'<{tag}{kind}>{text}</{tag}>' for kind, text in kinds)}</tr>"

    shown = [
        f"<h2>{title}</h2><table>{row(headings, 'th')}{''.join(row(cells, 'td') for cells in rows)}</table>"
        for title, headings, rows in tables(report)
    ]
    images = [_image(escape(title), b64encode(png).decode()) for title, png in pictures]
    notes = [f'<p class="note">{escape(note)}</p>' for note in report["notes"]]
    return "\n".join([HEAD, *notes, *shown[:1], *images, *shown[1:], "</body></html>\n"])


def _image(title: str, data: str) -> str:
    return f'<h2>{title}</h2><img alt="{title}" src="data:image/png;base64,{data}">'
