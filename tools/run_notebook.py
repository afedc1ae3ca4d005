"""Runs docs/tour.ipynb, whose cells assert what they show. With --store it keeps the outputs."""

import base64
import io
import sys
from pathlib import Path

import nbclient
import nbformat
from PIL import Image

PATH = Path(__file__).parents[1] / "docs" / "tour.ipynb"


def with_palette(png):
    """The same plot in a third of the bytes, since each stored one stays in the history."""
    image, smaller = Image.open(io.BytesIO(base64.b64decode(png))), io.BytesIO()
    image.convert("RGB").quantize(64, Image.Quantize.MAXCOVERAGE).save(
        smaller, "png", optimize=True
    )
    return base64.b64encode(smaller.getvalue()).decode()


def main():
    notebook = nbformat.read(PATH, as_version=4)
    nbclient.NotebookClient(notebook, record_timing=False, timeout=120).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    warnings = [output.text for output in outputs if output.get("name") == "stderr"]
    assert not warnings, warnings
    plots = [output.data for output in outputs if "image/png" in output.get("data", ())]
    assert len(plots) == sum(cell.source.count("plt.subplots") for cell in notebook.cells)
    print(f"{PATH.name} ran, and drew {len(plots)} plots")
    if sys.argv[1:] == ["--store"]:
        for plot in plots:
            plot["image/png"] = with_palette(plot["image/png"])
        nbformat.write(notebook, PATH)


if __name__ == "__main__":
    main()
