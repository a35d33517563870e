"""Matplotlib's charts in the colours of the notebook, be it light or dark."""

import io
import re
import sys
from typing import Any

# A colour that no chart would choose. In the SVG it becomes the colour of the text around it.
INK = "#010203"
INKED = "text.color axes.edgecolor axes.labelcolor xtick.color ytick.color legend.edgecolor"


def follow_theme() -> None:
    """From now on, a chart has no background, and its text and axes have the page's colour.

    The kernel is not told the theme, so the browser decides. Outside a notebook nothing changes.
    """
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        return
    import matplotlib.pyplot as plt
    from matplotlib.figure import Figure

    plt.close(plt.figure())  # the first figure starts the back end, which resets the displays
    plt.rcParams.update(dict.fromkeys(INKED.split(), INK))  # type: ignore[arg-type]
    plt.rcParams["legend.facecolor"] = "none"
    shell.display_formatter.formatters["text/html"].for_type(Figure, _html)


def _html(figure: Any) -> str:
    file = io.StringIO()
    figure.savefig(
        file, format="svg", transparent=True, bbox_inches="tight", metadata={"Date": None}
    )
    svg = file.getvalue().replace(INK, "currentColor")
    # Its one rule of style would apply to the whole page.
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], count=1, flags=re.DOTALL)
    return svg.replace("<svg", '<svg role="img" style="max-width:100%;height:auto"', 1)
