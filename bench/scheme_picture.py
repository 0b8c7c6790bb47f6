"""Draw the results of schemes.py as SVG with gnuplot: a column for each net, and two rows for each link."""
import itertools

from gnuplot import plot, to_svg
from scheme_jobs import AUTOMATIC, NETS, SCHEMES
from scheme_results import PROJECTED_HOSTS, Case, Projection, Results

# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = dict(zip(SCHEMES, ("#d55e00", "#e69f00", "#56b4e9", "#0072b2", "#000000")))
# In pixels.
LINE_WIDTHS = {"batch": 6, "feature": 4.5, "hybrid": 2.5, "whole-loss": 1.2}
WIDTH = 960
LEFT = 80
GAP = 62
LEGEND_HEIGHT = 40
HEADING_HEIGHT = 32
ROW_HEIGHT = 215
ROW_MARGINS = (30, 52)  # Above and below the axes.


def bars(cases: list[Case]) -> str:
    tics = ", ".join(f"'batch {case.batch:d}' {x}" for x, case in enumerate(cases))
    return (f"unset logscale; unset xlabel; set xrange [-0.5:{len(cases) - 0.5}]\n"
            f"set xtics ({tics})\n"
            + plot([(f"boxes lc rgb '{COLOURS[scheme]}'",
                     [(x + 0.16 * (place - 2), 1e3 * case.batch / case.split_of(scheme).ms)
                      for x, case in enumerate(cases)]) for place, scheme in enumerate(SCHEMES)]))


def curves(projection: Projection) -> str:
    """Schemes often coincide, so each line is thinner than the one below it, and the automatic scheme is rings."""
    def style(scheme: str) -> str:
        shape = "points pt 6 ps 1.1 lw 1.5" if scheme == AUTOMATIC else f"lines lw {LINE_WIDTHS[scheme]}"
        return f"{shape} lc rgb '{COLOURS[scheme]}'"

    return (f"set logscale x; set xrange [1.7:75]; set xtics {PROJECTED_HOSTS}\n"
            f"set xlabel 'hosts that share a batch of {projection.batch:d}' offset 0, 0.6\n"
            + plot([(style(scheme), [(hosts, 1e3 * projection.batch / ms)
                                     for hosts, ms in zip(PROJECTED_HOSTS, projection.ms[scheme])])
                    for scheme in SCHEMES]))


def script(results: Results) -> str:
    nets = list(dict.fromkeys(case.net for case in results.cases))
    links = list(dict.fromkeys(case.link_gbps for case in results.cases))
    half = HEADING_HEIGHT + len(links) * ROW_HEIGHT
    height = LEGEND_HEIGHT + 2 * half
    column_width = (WIDTH - LEFT + GAP - 15) / len(nets)

    def screen_y(pixels_from_top: float) -> str:
        return f"screen {1 - pixels_from_top / height:.4f}"

    lines = [f"set terminal svg size {WIDTH}, {height} dynamic font 'sans-serif,13' noenhanced background 'white'",
             "set multiplot; set border 3; set tics nomirror scale 0; set grid ytics lt 1 lc rgb '#e0e0e0'",
             "set yrange [0:*]; set boxwidth 0.15; set style fill solid noborder"]
    for place, scheme in enumerate(SCHEMES):
        name = "hybrid, whole loss" if scheme == "whole-loss" else scheme
        lines.append(f"set label '{name}' at screen {0.09 + 0.17 * place:.2f}, {screen_y(20)} "
                     f"point pt 5 ps 1.4 lc rgb '{COLOURS[scheme]}' offset 1, -0.1")
    for part, heading in enumerate(("Measured: two processes on one machine, over TCP",
                                    "Projection by the cost model: not measured")):
        top = LEGEND_HEIGHT + part * half
        lines.append(f"set label '{heading}' at screen 0.5, {screen_y(top + 16)} center font 'sans-serif,17'")
        for (row, link), (column, net) in itertools.product(enumerate(links), enumerate(nets)):
            left, above = LEFT + column * column_width, top + HEADING_HEIGHT + row * ROW_HEIGHT
            lines += [f"set lmargin at screen {left / WIDTH:.4f}",
                      f"set rmargin at screen {(left + column_width - GAP) / WIDTH:.4f}",
                      f"set tmargin at {screen_y(above + ROW_MARGINS[0])}",
                      f"set bmargin at {screen_y(above + ROW_HEIGHT - ROW_MARGINS[1])}",
                      f"set title '{NETS[net].title}, {link:g} Gbit/s' offset 0, -0.7",
                      "unset ylabel" if column else "set ylabel 'samples per second'"]
            if part == 0:
                lines.append(bars([case for case in results.cases if (case.net, case.link_gbps) == (net, link)]))
            else:
                lines += [curves(each) for each in results.projections if (each.net, each.link_gbps) == (net, link)]
            lines.append("unset label")
    return "\n".join([*lines, "unset multiplot\n"])


def draw(results: Results) -> str:
    return to_svg(script(results))
