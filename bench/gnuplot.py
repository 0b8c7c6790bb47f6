"""Turn gnuplot's commands into a small SVG."""
import re
import subprocess

TIME_LIMIT_S = 60
# Much of what gnuplot writes: paths of one point, empty groups, default values and indentation.
NEEDLESS_SVG = (r"<path [^>]*d='M[\d.,]+ *'/>", r"<g [^>]*>\s*</g>",
                r' (stroke-linecap="butt"|stroke-linejoin="miter"|stroke-width="1.00"|color="black")', r"(?m)^\s+")


def plot(series: list[tuple[str, list[tuple[float, float]]]]) -> str:
    """Each series is a style and its points."""
    styles = ", ".join(f"'-' with {style} notitle" for style, _ in series)
    return f"plot {styles}\n" + "".join("".join(f"{x:g} {y:g}\n" for x, y in points) + "e\n" for _, points in series)


def to_svg(script: str) -> str:
    svg = subprocess.run(["gnuplot", "--default-settings"], input=script, stdout=subprocess.PIPE, text=True,
                         timeout=TIME_LIMIT_S, check=True).stdout
    for needless in NEEDLESS_SVG:
        svg = re.sub(needless, "", svg)
    return svg
